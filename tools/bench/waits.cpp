// What does it cost to know why a thread waited?
#include "base/error.h"
#include "bench.h"
#include "loop.h"
#include "tracer.h"

namespace systoll::bench {
namespace {

void run_waits(Session& session) {
    constexpr int kTurns = 9;
    Loop loop;
    Loop bystander;
    struct Times {
        double trip_ns;
        double trip;
        double call;
    };
    const auto time_both = [&] {
        Series trips_ns, trips, calls;
        double null_ns = bystander.run(Call::kGetppid).typical_ns;
        const auto in_null_calls = [&](double ns) {
            const double earlier_ns =
                std::exchange(null_ns, bystander.run(Call::kGetppid).typical_ns);
            return 2 * ns / (earlier_ns + null_ns);
        };
        for (int turn = 0; turn < kTurns; turn++) {
            trips_ns.push_back(loop.run(Call::kRoundTrip).typical_ns);
            trips.push_back(in_null_calls(trips_ns.back()));
            calls.push_back(in_null_calls(loop.run(Call::kRead).typical_ns));
        }
        return Times{median(trips_ns), median(trips), median(calls)};
    };
    const auto traced = [&](const test::Argv& options) {
        Trace trace(loop.pid(), options);
        const Times times = time_both();
        const nlohmann::json report = trace.finish_as_json();
        if (report.at("waits").empty() != !options.empty())
            throw Error("the waits were not as asked");
        return times;
    };
    Series untraced, without, trip_pct, call_pct;
    Times before = traced({"--no-waits"});
    session.repeat(60 * kSecond, [&] {
        const Times with = traced({});
        const Times earlier = std::exchange(before, traced({"--no-waits"}));
        untraced.push_back(time_both().trip_ns);
        without.push_back(before.trip_ns);
        trip_pct.push_back(200 * with.trip / (earlier.trip + before.trip) - 100);
        call_pct.push_back(200 * with.call / (earlier.call + before.call) - 100);
    });
    session.show("a pipe round trip, untraced", "ns", untraced);
    session.show("a pipe round trip, with --no-waits", "ns", without);
    session.judge("waits add to a round trip", "%", trip_pct, at_most(3));
    session.judge("waits add to a read that does not sleep", "%", call_pct, at_most(1));
}

const Benchmark kWaits(
    "causes", "what waits add to a pipe round trip, and to a call that does not sleep",
    "Two threads pass a byte back and forth on one CPU, where a round trip is cheapest and so the "
    "probes weigh most. Traces with waits and with `--no-waits` take turns. A CPU's speed wanders "
    "between traces, so each time is held against a bystander's null calls on both sides of it, "
    "which cost the same in both.",
    run_waits);

}  // namespace
}  // namespace systoll::bench
