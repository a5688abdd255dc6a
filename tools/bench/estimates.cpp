// How close to the truth are the estimates under --budget 1%, and do their error bars say so?
#include <fmt/core.h>

#include <cmath>

#include "base/error.h"
#include "bench.h"
#include "tracer.h"

namespace systoll::bench {
namespace {

constexpr int kRuns = 10;

nlohmann::json trace_to_the_end(Job& job) {
    Trace trace(job.pid(), {"--budget", "1%"});
    job.start();
    job.wait();
    nlohmann::json report = trace.finish_as_json();
    if (report.at("estimated") != true) throw Error("the figures were not estimates");
    return report;
}

void judge_counts(Session& session, const std::string& name, const test::Argv& words) {
    Series ratios, bars;
    double covered = 0;
    session.repeat_times(kRuns, [&] {
        Job job(words);
        const nlohmann::json row = syscall_of(trace_to_the_end(job), "getppid");
        const double truth = job.result("calls");
        const double estimate = row.at("calls");
        ratios.push_back(estimate / truth);
        bars.push_back(row.at("calls_error_pct"));
        covered += std::abs(estimate - truth) <= estimate * bars.back() / 100 ? 1 : 0;
    });
    double worst = 0;
    for (const double ratio : ratios) worst = std::max(worst, 100 * std::abs(ratio - 1));
    Session::show(name + ", estimate / true", "x", ratios);
    session.judge("  worst error", "%", {worst}, at_most(10));
    Session::show("  error bar", "%", bars);
    session.judge("  runs that it covers", "%",
                  {100 * covered / static_cast<double>(ratios.size())}, at_least(90));
}

void run_waits(Session& session) {
    const auto sleep_ratio = [](const char* poll_ms) {
        Job job({"blocking", "4000", poll_ms});
        const nlohmann::json report = trace_to_the_end(job);
        return syscall_of(report, "nanosleep").at("wait_ns").get<double>() / job.result("slept_ns");
    };
    Series alone, mixed;
    session.repeat_times(kRuns / 2, [&] {
        alone.push_back(sleep_ratio("0"));
        mixed.push_back(sleep_ratio("20"));
    });
    session.judge("one call, estimate / true", "x", alone, within_percent(20));
    session.judge("one of two that alternate", "x", mixed, within_percent(20));
}

const Benchmark kFlatOut("flat-out", "estimated calls of a flat-out caller, over 4 s",
                         [](Session& session) {
                             judge_counts(session, "flat out", {"flat-out", "4000"});
                         });
const Benchmark kPaced("paced", "estimated calls of one that makes 100 every 1 ms, over 4 s",
                       [](Session& session) {
                           judge_counts(session, "paced", {"paced", "4000", "1000", "100"});
                       });
const Benchmark kBursty("bursty",
                        "estimated calls of one that makes 50,000 every 100 ms, over 12 s",
                        [](Session& session) {
                            judge_counts(session, "bursty", {"paced", "12000", "100000", "50000"});
                        });
const Benchmark kWaits("waits", "estimated wait of 20 ms calls beside a flat-out caller",
                       run_waits);

}  // namespace
}  // namespace systoll::bench
