// Do the predictions of --what-if come true?
#include <fmt/core.h>

#include <future>

#include "bench.h"
#include "loop.h"
#include "support/cpus.h"
#include "tracer.h"

namespace systoll::bench {
namespace {

using test::Argv;

double cpu_ns_of_run(const Argv& words) {
    Job job(words);
    job.start();
    return job.result("cpu_ns");
}

nlohmann::json trace_of(const Argv& words, const Argv& options) {
    Job job(words);
    Trace trace(job.pid(), options);
    job.start();
    job.wait();
    return trace.finish_as_json();
}

// A filter cannot be removed, so it gets a thread of its own.
template <typename Body>
double under_filter(const Body& body) {
    return std::async(std::launch::async,
                      [&] {
                          install_filter(600);
                          return body();
                      })
        .get();
}

// CPUs differ in speed, so everything in a round runs on one.
template <typename Body>
void on_one_cpu(const Body& body) {
    std::async(std::launch::async, [&] {
        test::pin_to(pick_cpus(1)[0]);
        body();
    }).get();
}

void judge_slowdown(Session& session, const char* name, const Argv& job, double filter_ns) {
    Series toll, predicted, measured;
    session.repeat(10 * kSecond, [&] {
        const nlohmann::json process =
            trace_of(job, {"--what-if", fmt::format("crossing=+{:.0f}ns", filter_ns)})
                .at("processes")
                .at(0);
        toll.push_back(process.at("toll_pct"));
        predicted.push_back(process.at("slowdown_pct"));
        const double before_ns = cpu_ns_of_run(job);
        const double filtered_ns = under_filter([&] { return cpu_ns_of_run(job); });
        measured.push_back(100 * (2 * filtered_ns / (before_ns + cpu_ns_of_run(job)) - 1));
    });
    session.show(fmt::format("{}: toll", name), "%", toll);
    session.show(fmt::format("{}: predicted slowdown", name), "%", predicted);
    session.show(fmt::format("{}: measured slowdown", name), "%", measured);
    session.judge(fmt::format("{}: predicted / measured", name), "x",
                  {median(predicted) / median(measured), measured.size()}, within_percent(20));
}

void run_what_if(Session& session) {
    Series filter_ns;
    session.repeat(8 * kSecond, [&] {
        filter_ns.push_back(under_filter(calibrated_crossing_ns) - calibrated_crossing_ns());
    });
    session.show("the filter, by calibrate", "ns", filter_ns);
    judge_slowdown(session, "busy caller", {"working", "40000", "300"}, median(filter_ns));
    judge_slowdown(session, "light caller", {"working", "15000", "2500"}, median(filter_ns));
}

const Benchmark kWhatIf(
    "what-if", "the slowdown predicted for a seccomp filter",
    "`calibrate` gives the cost of a seccomp filter, and `--what-if` predicts from it the slowdown "
    "of two programs that compute between calls. The measured slowdown is the growth of their CPU "
    "time under that filter. Everything runs on one CPU.",
    [](Session& session) { on_one_cpu([&] { run_what_if(session); }); });

}  // namespace
}  // namespace systoll::bench
