// What does it cost to know why a thread waited?
#include "base/error.h"
#include "bench.h"
#include "loop.h"
#include "tracer.h"

namespace systoll::bench {
namespace {

// Both ends of the pipe share a CPU, where a round trip is cheapest and so the probes weigh most.
void run_waits(Session& session) {
    constexpr int kTurns = 5;
    Loop loop;
    struct Times {
        double trip_ns;
        double call_ns;
    };
    const auto time_both = [&] {
        Series trips, calls;
        for (int turn = 0; turn < kTurns; turn++) {
            trips.push_back(loop.run(Call::kRoundTrip).typical_ns);
            calls.push_back(loop.run(Call::kRead).typical_ns);
        }
        return Times{median(trips), median(calls)};
    };
    const auto traced = [&](const test::Argv& options) {
        Trace trace(loop.pid(), options);
        const Times times = time_both();
        const nlohmann::json report = trace.finish_as_json();
        if (report.at("waits").empty() != !options.empty())
            throw Error("the waits were not as asked");
        return times;
    };
    Series untraced, without, trip_ratio, call_ratio;
    Times before = traced({"--no-waits"});
    session.repeat(60 * kSecond, [&] {
        const Times with = traced({});
        const Times earlier = std::exchange(before, traced({"--no-waits"}));
        untraced.push_back(time_both().trip_ns);
        without.push_back(before.trip_ns);
        trip_ratio.push_back(2 * with.trip_ns / (earlier.trip_ns + before.trip_ns));
        call_ratio.push_back(2 * with.call_ns / (earlier.call_ns + before.call_ns));
    });
    Session::show("a pipe round trip, untraced", "ns", untraced);
    Session::show("with --no-waits", "ns", without);
    session.judge("  with waits / without", "x", trip_ratio, at_most(1.03));
    session.judge("a read that does not sleep, likewise", "x", call_ratio, within_percent(1));
}

const Benchmark kWaits("waits",
                       "what waits add to a pipe round trip, and to a call that does not sleep",
                       run_waits);

}  // namespace
}  // namespace systoll::bench
