// Do two threads of one process contend inside the probes?
#include "bench.h"
#include "loop.h"
#include "tracer.h"

namespace systoll::bench {
namespace {

constexpr int kScalingTurns = 5;

// The cost of a call when both CPUs are calling, over its cost when one is. Adds to `calls`.
double slowdown(Loop& loop, Call call, std::uint64_t& calls) {
    Series ratios;
    for (int turn = 0; turn < kScalingTurns; ++turn) {
        const Timing first = loop.run(call, 0);
        const std::vector<Timing> both = loop.run_together(call);
        const Timing second = loop.run(call, 1);
        calls += first.calls + both[0].calls + both[1].calls + second.calls;
        ratios.push_back((both[0].typical_ns + both[1].typical_ns) /
                         (first.typical_ns + second.typical_ns));
    }
    return median(ratios);
}

void measure(Session& session, Call call, std::string_view syscall) {
    Loop loop(pick_cpus(2));
    Series untraced, traced, ratio;
    session.repeat(15 * kSecond, [&] {
        std::uint64_t unseen_calls = 0;
        std::uint64_t calls = 0;
        const double before = slowdown(loop, call, unseen_calls);
        Trace trace(loop.pid());
        traced.push_back(slowdown(loop, call, calls));
        (void)trace.finish().checked_row({syscall}, calls);
        // Two CPUs may share a core, which slows untraced loops too.
        untraced.push_back((before + slowdown(loop, call, unseen_calls)) / 2);
        ratio.push_back(traced.back() / untraced.back());
    });
    session.show("two CPUs / one, untraced", "x", untraced);
    session.show("two CPUs / one, traced", "x", traced);
    session.judge("traced / untraced", "x", ratio, at_most(1.15));
}

const Benchmark kNull("scaling-null", "cost of getppid with two CPUs calling, against one",
                      "Two pinned threads of one process make null calls, alone and then both at "
                      "once. Two CPUs may share a core, which slows untraced loops too, so the "
                      "traced ratio is held against the untraced one.",
                      [](Session& session) { measure(session, Call::kGetppid, "getppid"); });
const Benchmark kFile(
    "scaling-file", "cost of pread of one file with two CPUs calling, against one",
    "As in [scaling-null](#scaling-null), with both threads reading 4 KiB of one cached file.",
    [](Session& session) { measure(session, Call::kPread, "pread64"); });

}  // namespace
}  // namespace systoll::bench
