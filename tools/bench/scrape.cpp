// How soon does serve have figures, and how long does a scrape take?
#include "base/error.h"
#include "bench.h"
#include "support/http.h"
#include "tracer.h"

namespace systoll::bench {
namespace {

double scrape_ms(int port, std::uint64_t start_ns) {
    if (test::response_to(port, test::kScrape).find("systoll_syscalls_total{") == std::string::npos)
        throw Error("a scrape had no figures");
    return static_cast<double>(now_ns() - start_ns) / kMillisecond;
}

void measure_scrape(Session& session) {
    const Job job({"tickers", "1000"});
    Series first, scrapes;
    session.repeat_times(3, [&] {
        const std::uint64_t start_ns = now_ns();
        test::Child server(
            {systoll_path(), "serve", "--listen", "127.0.0.1:0", "-p", std::to_string(job.pid())});
        const int port = test::served_port(server);
        first.push_back(scrape_ms(port, start_ns));
        // Each finds new figures, so that the text is made afresh.
        session.repeat_times(4, [&] {
            sleep_for(1100 * kMillisecond);
            scrapes.push_back(scrape_ms(port, now_ns()));
        });
    });
    session.judge("first figures", "ms", first, at_most(1000));
    session.judge("a scrape", "ms", scrapes, at_most(100));
}

const Benchmark kScrape("scrape", "time until serve has figures, and for a scrape",
                        "`serve` follows 1,000 active processes, each with a name of its own. The "
                        "first figures are timed from its launch. Scrapes are over loopback and "
                        "1.1 s apart, so that each finds new figures.",
                        measure_scrape);

}  // namespace
}  // namespace systoll::bench
