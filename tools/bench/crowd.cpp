// What does systoll itself take on a host with many processes?
#include <fmt/core.h>

#include "base/error.h"
#include "bench.h"
#include "tracer.h"

namespace systoll::bench {
namespace {

struct Usage {
    Series cpu_pct;
    Series resident_mib;
};

// Adds one round to `usage`.
void follow(const std::string& kind, int count, Usage& usage) {
    constexpr int kReports = 4;
    Job job({kind, std::to_string(count)});
    test::Child tracer({systoll_path(), "stat", "-p", std::to_string(job.pid()), "-i", "1",
                        "--max-threads", std::to_string(3 * count)});
    const auto wait_for_report = [&] { tracer.wait_for(test::Stream::kOut, "are estimates"); };
    wait_for_report();
    wait_for_report();
    const std::uint64_t start_ns = now_ns();
    const double before_ns = cpu_ns_of(tracer.pid());
    for (int i = 0; i < kReports; i++) wait_for_report();
    usage.cpu_pct.push_back(100 * (cpu_ns_of(tracer.pid()) - before_ns) /
                            static_cast<double>(now_ns() - start_ns));
    usage.resident_mib.push_back(resident_mib(tracer.pid()));
    job.start();
    job.wait();
    tracer.wait();
}

void measure_crowd(Session& session) {
    Usage few, many;
    Series cpu_growth, memory_growth;
    session.repeat_times(5, [&] {
        follow("tickers", 1000, few);
        follow("tickers", 10'000, many);
        cpu_growth.push_back(many.cpu_pct.back() / few.cpu_pct.back());
        memory_growth.push_back(many.resident_mib.back() / few.resident_mib.back());
    });
    session.judge("1,000: share of a core", "%", few.cpu_pct, at_most(2));
    session.show("1,000: resident", "MiB", few.resident_mib);
    session.show("10,000: share of a core", "%", many.cpu_pct);
    session.show("10,000: resident", "MiB", many.resident_mib);
    session.judge("CPU, 10,000 / 1,000", "x", cpu_growth, at_most(11));
    session.judge("memory, 10,000 / 1,000", "x", memory_growth, at_most(10));
    for (const auto& [kind, count] :
         {std::pair<std::string, int>("threads", 1000), {"connections", 500}}) {
        Usage usage;
        follow("ticking-" + kind, count, usage);
        follow("ticking-" + kind, 10 * count, usage);
        session.judge(fmt::format("CPU, {} {} / {}", 10 * count, kind, count), "x",
                      once(usage.cpu_pct[1] / usage.cpu_pct[0]), at_most(11));
    }
}

const Benchmark kCrowd("crowd",
                       "systoll's own CPU and memory, reporting many active processes each second",
                       "`stat -i 1` follows 1,000 active processes, and then 10,000, with "
                       "`--max-threads` at three times their number. Its CPU time is taken over "
                       "four reports, and its resident size after them.",
                       measure_crowd);

}  // namespace
}  // namespace systoll::bench
