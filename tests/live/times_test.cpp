// Time goes to the right column. Bounds come from the workload's own clocks, so load widens them.
#include <algorithm>

#include "../support/tracing.h"

namespace systoll::test {
namespace {

constexpr double kBucketError = 0.07;

TEST(Times, SleepIsWaitAndWorkIsKernel) {
    Workload workload({"sleep-then-work"});
    const Json report = trace(workload);

    const Json sleep = row_of(report, "nanosleep");
    const double slept_ns = workload.time_ns("slept_ns");
    EXPECT_TRUE(between(sleep.at("wait_ns"), 0.95 * 500e6, 1.01 * slept_ns));
    EXPECT_TRUE(between(sleep.at("blocked_ns"), 0.95 * 500e6, 1.01 * slept_ns));
    EXPECT_TRUE(between(sleep.at("kernel_ns"), 0, 0.05 * slept_ns));

    const Json read = row_of(report, "read");
    const double cpu_ns = workload.time_ns("cpu_ns");
    const double elapsed_ns = workload.time_ns("elapsed_ns");
    EXPECT_TRUE(between(read.at("kernel_ns"), 0.9 * cpu_ns, 1.01 * elapsed_ns));
    EXPECT_TRUE(between(read.at("wait_ns"), 0, elapsed_ns - 0.95 * cpu_ns));
    EXPECT_TRUE(
        between(process_of(report, workload.own_pid()).at("cpu_ns"), 0.9 * cpu_ns, 1.3 * cpu_ns));
    // Rows sort by CPU cost, however long the sleep.
    EXPECT_EQ(syscall_names(report).at(0), "read");
}

TEST(Times, WaitSurvivesMigration) {
    Workload workload({"migrating", "20"});
    const Json row = row_of(trace(workload), "nanosleep");
    // On a busy machine the workload's stopwatch also runs while it is awake, around the call.
    const double slept_ns = workload.time_ns("slept_ns");
    const double asleep_ns = std::max(20 * 50e6, slept_ns - workload.time_ns("awake_ns"));
    EXPECT_TRUE(between(row.at("wait_ns"), 0.95 * asleep_ns, 1.05 * slept_ns)) << row.dump();
}

TEST(Times, WaitingForACpuIsRunnable) {
    Workload workload({"yielding"});
    const Json yield = row_of(trace(workload), "sched_yield");
    const double runnable_ns = workload.time_ns("runnable_ns");
    // The scheduler's figure also has the preemptions between calls.
    EXPECT_TRUE(between(yield.at("runnable_ns"), 0.6 * runnable_ns, 1.05 * runnable_ns));
    EXPECT_TRUE(between(yield.at("blocked_ns"), 0, 0.2 * runnable_ns));
    const double parts_ns =
        yield.at("blocked_ns").get<double>() + yield.at("runnable_ns").get<double>();
    EXPECT_TRUE(between(yield.at("wait_ns"), parts_ns - 2, parts_ns + 2));
}

TEST(Times, PercentilesOfKnownSleeps) {
    Workload workload({"sleeps"});
    const Json row = row_of(trace(workload), "nanosleep");
    for (const auto& [key, asked_ns] :
         {std::pair{"p50_ns", 2e6}, {"p99_ns", 20e6}, {"max_ns", 200e6}}) {
        EXPECT_TRUE(between(row.at(key), (1 - kBucketError) * asked_ns,
                            (1 + kBucketError) * workload.time_ns(key)))
            << key;
    }
}

// About half of all null calls measure less than the correction, which is a null call's time.
TEST(Times, CorrectionLargerThanTheMeasuredTime) {
    Workload workload({"calls", "500000"});
    const Json report = trace(workload);
    const Json row = row_of(report, "getppid");
    const double elapsed_ns = workload.time_ns("elapsed_ns");
    EXPECT_TRUE(between(row.at("kernel_ns"), 0, 0.5 * elapsed_ns));
    EXPECT_TRUE(between(row.at("wait_ns"), 0, elapsed_ns));
    EXPECT_TRUE(between(row.at("crossing_ns"), 1, 1.5 * elapsed_ns));
    EXPECT_TRUE(between(row.at("p50_ns"), 1, row.at("p99_ns")));
    EXPECT_TRUE(between(row.at("max_ns"), row.at("p99_ns"), elapsed_ns));
    EXPECT_TRUE(between(process_of(report, workload.own_pid()).at("toll_pct"), 5, 100));
}

TEST(Times, MeasuredCpuStandsBesideTheCorrectedFigure) {
    Workload workload({"calls", "500000"});
    const Json report = trace(workload);
    const Json process = process_of(report, workload.own_pid());
    const double elapsed_ns = workload.time_ns("elapsed_ns");
    EXPECT_TRUE(between(process.at("measured_cpu_ns"), process.at("cpu_ns").get<double>() + 1,
                        1.1 * elapsed_ns + 2e7));
    EXPECT_GT(process.at("measured_cpu_ns"), report.at("overhead").at("probe_ns"));
}

TEST(Times, TheCrossingsSpreadIsReported) {
    const Json costs = trace_command({"sleep", "1"}).at("calibration");
    EXPECT_TRUE(between(costs.at("crossing_ns"), costs.at("crossing_low_ns"),
                        costs.at("crossing_high_ns")));
    EXPECT_GT(costs.at("crossing_low_ns"), 0);
}

TEST(Times, ATracerThatComesLaterIsNoticed) {
    Workload workload({"rounds", "1"});
    Stat first(workload.as_target() + Argv{"--json"});
    Stat second(workload.as_target() + Argv{"--json"});
    Stat third(workload.as_target() + Argv{"--json"});
    sleep_for(500 * kMillisecond);
    for (Stat* stat : {&first, &second, &third})
        EXPECT_EQ(Json::parse(stat->interrupt()).at("calibration").at("other_tracer"), true);
}

TEST(Times, CallBlockedAtTheStartIsUntimed) {
    EXPECT_TRUE(has(row_of(trace(Argv{"calls", "1"}), "readv"), {{"calls", 1},
                                                                 {"untimed_calls", 1},
                                                                 {"in_flight", 0},
                                                                 {"kernel_ns", nullptr},

                                                                 {"p50_ns", nullptr},
                                                                 {"p99_ns", nullptr},
                                                                 {"max_ns", nullptr}}));
}

TEST(Times, CallBlockedAtTheEndIsInFlight) {
    Workload workload({"rounds", "10"});
    Stat stat(workload.as_target() + Argv{"--json"});
    workload.round();
    workload.round();
    const Json report = Json::parse(stat.interrupt());
    EXPECT_TRUE(
        has(row_of(report, "readv"), {{"calls", 2}, {"untimed_calls", 1}, {"in_flight", 1}}));
    EXPECT_TRUE(has(row_of(report, "getppid"), {{"calls", 20}, {"in_flight", 0}}));
}

}  // namespace
}  // namespace systoll::test
