// Is crossing + kernel + wait what a call costs when nobody is tracing?
#include <fmt/core.h>

#include <cmath>

#include "bench.h"
#include "loop.h"
#include "tracer.h"

namespace systoll::bench {
namespace {

// The calls take turns, so that each meets the same changes of speed.
constexpr int kTurns = 3;
// The target is 5% or this, whichever is more.
constexpr double kNearNs = 25;

struct Case {
    std::string_view label;
    Call call;
    std::vector<std::string_view> syscalls;  // libc chooses among them
    Series untraced_ns{};
    Series reported_ns{};
    Series ratio{};
};

struct Total {
    std::uint64_t calls = 0;
    double mean_ns = 0;
};

std::vector<Total> run_each(Loop& loop, const std::vector<Case>& cases) {
    std::vector<Total> totals(cases.size());
    for (int turn = 0; turn < kTurns; ++turn) {
        for (std::size_t i = 0; i < cases.size(); ++i) {
            const Timing timing = loop.run(cases[i].call);
            totals[i].calls += timing.calls;
            totals[i].mean_ns += timing.mean_ns / kTurns;
        }
    }
    return totals;
}

void run_round(Loop& loop, std::vector<Case>& cases) {
    const auto before = run_each(loop, cases);
    Trace trace(loop.pid());
    const auto traced = run_each(loop, cases);
    const Report report = trace.finish();
    const auto after = run_each(loop, cases);
    for (std::size_t i = 0; i < cases.size(); ++i) {
        Case& each = cases[i];
        const SyscallRow& row = report.checked_row(each.syscalls, traced[i].calls);
        each.untraced_ns.push_back((before[i].mean_ns + after[i].mean_ns) / 2);
        each.reported_ns.push_back(row.total_ns / static_cast<double>(row.calls));
        each.ratio.push_back(each.reported_ns.back() / each.untraced_ns.back());
    }
}

void measure_truth(Session& session) {
    std::vector<Case> cases{
        {"getppid", Call::kGetppid, {"getppid"}},
        {"read 1 B", Call::kRead, {"read"}},
        {"pread 4 KiB", Call::kPread, {"pread64"}},
        {"stat", Call::kStat, {"newfstatat", "stat", "statx"}},
    };
    Loop loop;
    session.repeat(45 * kSecond, [&] { run_round(loop, cases); });
    for (const Case& each : cases) {
        session.show(fmt::format("{}, untraced", each.label), "ns", each.untraced_ns);
        session.show(fmt::format("{}, reported", each.label), "ns", each.reported_ns);
        session.judge(
            fmt::format("{}, reported / untraced", each.label), "x", each.ratio,
            within_percent(std::max(5.0, std::floor(100 * kNearNs / median(each.untraced_ns)))));
    }
}

const Benchmark kTruth(
    "truth", "reported cost against the loop's own untraced time",
    "A pinned loop makes four kinds of call in turn. The reported cost is (crossing + kernel + "
    "wait) / calls, with objects on. The truth is the loop's own timing while nothing is attached. "
    "The benchmark checks that the counts are exact.",
    measure_truth);

}  // namespace
}  // namespace systoll::bench
