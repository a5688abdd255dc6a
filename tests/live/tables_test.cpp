// Totals stay exact across intervals, full tables and reused pids.
#include <csignal>

#include "../support/sandbox.h"
#include "../support/tracing.h"

namespace systoll::test {
namespace {

std::vector<Json> processes(const Json& report) {
    return report.at("processes");
}

Argv crowd() {
    return {"crowd", "100", "50"};
}

TEST(Tables, ShortIntervalsAddUp) {
    Workload workload({"rounds", "5000"});
    Stat stat(workload.as_target() + Argv{"-i", "10ms", "--json"});
    for (int i = 0; i < 40; i++) {
        workload.write("x");
        stat.read_line();
    }
    workload.close_input();
    const std::vector<Json> intervals = parse_lines(stat.output());
    EXPECT_GE(intervals.size(), 40);
    EXPECT_EQ(calls_of(intervals, "getppid"), 200'000);
    for (const Json& interval : intervals) {
        EXPECT_TRUE(counted(interval, "getppid", calls_of(processes(interval), "getppid")));
    }
}

TEST(Tables, IntervalsAddUpWhileThreadsComeAndGo) {
    Workload workload({"short-threads", "2000", "5"});
    const Scratch scratch;
    trace_text(workload, {"-i", "10ms", "--json", "-o", scratch.path("out")});
    EXPECT_EQ(calls_of(parse_lines(scratch.read("out")), "getppid"), 10'000);
}

TEST(Tables, OverflowKeepsJsonExact) {
    const Json report = trace(crowd(), {"--max-threads", "16"});
    EXPECT_EQ(calls_of(report, "getppid"), 5000);
    EXPECT_EQ(calls_of(processes(report), "getppid"), 5000);
    const Json overflow =
        one_with(report.at("processes"), {{"pid", nullptr}, {"comm", "(overflow)"}});
    EXPECT_GT(calls_of(overflow, "getppid"), 0);
    EXPECT_GT(report.at("lost").at("total"), 0);
    EXPECT_EQ(report.at("lost").at("no_row"), 0);
}

TEST(Tables, OverflowKeepsIntervalsExact) {
    Workload workload(crowd());
    const Scratch scratch;
    trace_text(workload,
               {"--max-threads", "16", "-i", "20ms", "--json", "-o", scratch.path("out")});
    std::uint64_t by_process = 0;
    const std::vector<Json> intervals = parse_lines(scratch.read("out"));
    for (const Json& interval : intervals) by_process += calls_of(processes(interval), "getppid");
    EXPECT_EQ(calls_of(intervals, "getppid"), 5000);
    EXPECT_EQ(by_process, 5000);
}

TEST(Tables, OverflowKeepsTextExact) {
    Workload workload(crowd());
    const std::string text = trace_text(workload, {"--max-threads", "16", "--top", "0"});
    EXPECT_THAT(text_row(text, "getppid"), testing::Contains("5000"));
    EXPECT_THAT(text, HasSubstr("(overflow)"));
    EXPECT_TRUE(fits_terminal(text));
}

TEST(Tables, ThreadsThatStartWhileTheProbesLoadGetRoom) {
    Workload workload({"thread-pool", "5000"});
    Child stat(systoll(Argv{"stat", "--json"} + workload.as_target()));
    // The tables have their size once they are mapped.
    const std::string maps = "/proc/" + std::to_string(stat.pid()) + "/maps";
    for (const std::uint64_t deadline_ns = now_ns() + kPatience;
         read_file(maps).value().find("bpf-map") == std::string::npos; sleep_for(kMillisecond))
        ASSERT_LT(now_ns(), deadline_ns);
    stat.signal(SIGSTOP);
    workload.round();
    stat.signal(SIGCONT);
    stat.wait_for(Stream::kErr, "tracing");
    workload.finish();
    const Json report = Json::parse(stat.wait().out);
    EXPECT_TRUE(counted(report, "getppid", 5000));
    EXPECT_GT(process_of(report, workload.own_pid()).at("toll_pct"), 0);
}

TEST(Tables, FullTablesNameAMaxThreadsThatIsEnough) {
    Workload first(crowd());
    Stat stat(first.as_target() + Argv{"--max-threads", "64"});
    first.finish();
    stat.wait_for(Stream::kErr, "trace again with --max-threads ");
    const std::string advised = stat.read_line(Stream::kErr);
    EXPECT_THAT(stat.output(), HasSubstr("a larger --max-threads"));
    EXPECT_TRUE(counted(trace(crowd(), {"--max-threads", advised}), "getppid", 5000));
}

TEST(Tables, FullTablesLeaveRoomForCalibration) {
    Workload workload({"racers"});
    const Json report = trace(workload, {"--max-threads", "16", "--budget", "50%"});
    EXPECT_GT(report.at("lost").at("no_thread_slot"), 0);
    EXPECT_GT(report.at("calibration").at("crossing_ns"), 0);
}

TEST(Tables, DeadProcessesFoldIntoARowForTheirName) {
    const Json report = trace({"churn", "3000", "1"});
    EXPECT_TRUE(counted(report, "getppid", 3000));
    EXPECT_EQ(calls_of(processes(report), "getppid"), 3000);
    EXPECT_LT(processes(report).size(), 1100);
    const Json folded = one_with(report.at("processes"),
                                 {{"pid", nullptr}, {"comm", "workload"}, {"exited", true}});
    EXPECT_EQ(calls_of(folded, "getppid"), calls_of(folded, "exit_group"));
    EXPECT_TRUE(between(folded.at("exits"), 1800, 3000));
}

TEST(Tables, ReusedPidGetsItsOwnRow) {
    // No other process can take the pid in between.
    const PidNamespace pids;
    Workload workload({"reuse-pid"});
    const Json report = trace(workload, {}, PidNamespace::launcher());
    std::vector<std::uint64_t> calls;
    for (const Json& process :
         all_with(report.at("processes"), {{"pid", workload.count("reused")}})) {
        calls.push_back(calls_of(process, "getppid"));
    }
    EXPECT_THAT(calls, testing::UnorderedElementsAre(100, 200));
}

}  // namespace
}  // namespace systoll::test
