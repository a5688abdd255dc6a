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

Usage follow(Session& session, int processes) {
    Job job({"tickers", std::to_string(processes)});
    test::Child tracer({systoll_path(), "stat", "-p", std::to_string(job.pid()), "-i", "1",
                        "--max-threads", std::to_string(2 * processes)});
    const auto wait_for_report = [&] { tracer.wait_for(test::Stream::kOut, "Lost: nothing"); };
    wait_for_report();
    wait_for_report();
    Usage usage;
    session.repeat(8 * kSecond, [&] {
        const std::uint64_t start_ns = now_ns();
        const double before_ns = cpu_ns_of(tracer.pid());
        wait_for_report();
        usage.cpu_pct.push_back(100 * (cpu_ns_of(tracer.pid()) - before_ns) /
                                static_cast<double>(now_ns() - start_ns));
        usage.resident_mib.push_back(resident_mib(tracer.pid()));
    });
    job.start();
    job.wait();
    tracer.wait();
    return usage;
}

void run(Session& session) {
    const Usage few = follow(session, 1000);
    const Usage many = follow(session, 10'000);
    session.judge("1,000: share of a core", "%", few.cpu_pct, at_most(2));
    Session::show("1,000: resident", "MiB", few.resident_mib);
    Session::show("10,000: share of a core", "%", many.cpu_pct);
    Session::show("10,000: resident", "MiB", many.resident_mib);
    session.judge("  CPU, 10,000 / 1,000", "x", {median(many.cpu_pct) / median(few.cpu_pct)},
                  at_most(10));
    session.judge("  memory, 10,000 / 1,000", "x",
                  {median(many.resident_mib) / median(few.resident_mib)}, at_most(10));
}

const Benchmark kCrowd("crowd",
                       "systoll's own CPU and memory, reporting many active processes each second",
                       run);

}  // namespace
}  // namespace systoll::bench
