// Waits that are still going on, and where a span ends.
#include "../support/sandbox.h"
#include "../support/tracing.h"

namespace systoll::test {
namespace {

// The workload is asleep in readv whenever it is not in a round, which takes next to no time.
void expect_asleep_throughout(const Json& report) {
    const double span_ns = report.at("duration_ns");
    EXPECT_TRUE(
        between(row_of(report, "readv").at("blocked_ns"), 0.9 * span_ns - 1e7, span_ns + 1e7));
}

TEST(Waits, ACallInFlightCountsSoFarAndIsMarked) {
    Workload workload({"rounds", "1"});
    const Scratch scratch;
    Stat stat(workload.as_target() + Argv{"--json", "--record", scratch.path("trace")});
    sleep_for(200 * kMillisecond);
    workload.round();
    const std::uint64_t asleep_since_ns = now_ns();
    sleep_for(1300 * kMillisecond);
    const double unfinished_ns = static_cast<double>(now_ns() - asleep_since_ns);
    const Json report = Json::parse(stat.interrupt());
    expect_asleep_throughout(report);
    const Json row = row_of(report, "readv");
    EXPECT_TRUE(has(row, {{"calls", 1}, {"in_flight", 1}}));
    EXPECT_TRUE(between(row.at("unfinished_wait_ns"), 0.95 * unfinished_ns,
                        row.at("blocked_ns").get<double>() - 1.5e8));
    EXPECT_THAT(run_checked(systoll({"report", scratch.path("trace"), "--full"})).out,
                testing::ContainsRegex("1 in flight .1.[0-9]+s of the wait"));
}

TEST(Waits, EachIntervalHasItsShareAndNoneIsCountedTwice) {
    Workload workload({"rounds", "1"});
    Stat stat(workload.as_target() + Argv{"--json", "-i", "100ms"});
    // The first call began before the trace, and the others within it.
    for (int round = 0; round < 3; round++) {
        for (int interval = 0; interval < 3; interval++) stat.read_line();
        workload.round();
    }
    const std::vector<Json> intervals = parse_lines(stat.interrupt());
    for (const Json& interval : intervals) expect_asleep_throughout(interval);
    EXPECT_EQ(calls_of(intervals, "readv"), 3);
}

TEST(Waits, SleepsThatRaceWithTheCensusAddUp) {
    Workload workload({"sleeps"});
    const Scratch scratch;
    trace_text(workload, {"--record", scratch.path("trace"), "-i", "2ms", "-o", "/dev/null"});
    const Json row = row_of(systoll_json({"report", scratch.path("trace")}), "nanosleep");
    EXPECT_TRUE(between(row.at("wait_ns"), 0.97 * (190 * 2e6 + 9 * 20e6 + 200e6),
                        workload.time_ns("slept_ns")));
}

TEST(Waits, ASleeperCountsInEveryEstimatedInterval) {
    Workload sleeper({"rounds", "1"});
    Workload flood({"calls", "2000000000"});
    Stat stat(sleeper.as_target() + flood.as_target() +
              Argv{"--json", "--budget", "1%", "-i", "300ms", "-d", "1.5"});
    flood.write("x");
    const std::vector<Json> intervals = parse_lines(stat.output());
    EXPECT_EQ(intervals.back().at("estimated"), true);
    for (const Json& interval : intervals) expect_asleep_throughout(interval);
}

// Taking the inspecting probe off the tracepoint waits out a grace period.
TEST(Waits, TheSpanEndsWhenCountingDoes) {
    Workload workload({"paced", "1000000", "1000", "1"});
    workload.write("x");
    double least_excess_ns = 1e9;
    for (int attempt = 0; attempt < 3; attempt++) {
        const Json report =
            systoll_json(Argv{"stat", "-d", "300ms", "--slow", "1s"} + workload.as_target());
        least_excess_ns = std::min(least_excess_ns, report.at("duration_ns").get<double>() - 3e8);
    }
    EXPECT_LT(least_excess_ns, 5e6);
}

}  // namespace
}  // namespace systoll::test
