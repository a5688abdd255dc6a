// Each way to choose targets counts them, and nothing else.
#include <csignal>

#include "../support/sandbox.h"
#include "../support/tracing.h"

namespace systoll::test {
namespace {

// Three processes whose counts tell which were traced, with nobody else in sight.
class Neighbours : public testing::Test {
protected:
    Json trace_with(const Argv& options) {
        Stat stat(Argv{"--json"} + options, PidNamespace::launcher());
        for (Workload* workload : {&one_, &ten_, &hundred_}) workload->finish();
        return Json::parse(stat.interrupt());
    }

    [[nodiscard]] std::uint64_t one() const { return one_.own_pid(); }
    [[nodiscard]] std::uint64_t ten() const { return ten_.own_pid(); }

private:
    PidNamespace pids_;
    Workload one_{{"calls", "1", "alpha"}};
    Workload ten_{{"calls", "10", "beta"}};
    Workload hundred_{{"calls", "100", "alpha"}};
};

TEST_F(Neighbours, InnerPidIsTakenAndShown) {
    const Json report = trace_with({"-p", std::to_string(ten())});
    EXPECT_TRUE(counted(report, "getppid", 10));
    EXPECT_TRUE(has(process_of(report, ten()), {{"comm", "beta"}}));
    EXPECT_EQ(report.at("processes").size(), 1);
}

TEST_F(Neighbours, PidsWithCommas) {
    const std::string list = std::to_string(one()) + "," + std::to_string(ten());
    EXPECT_TRUE(counted(trace_with({"-p", list}), "getppid", 11));
}

TEST_F(Neighbours, PidsAsSeparateWords) {
    EXPECT_TRUE(
        counted(trace_with({"-p", std::to_string(one()), std::to_string(ten())}), "getppid", 11));
}

TEST_F(Neighbours, PidsInOneQuotedWord) {
    const std::string list = std::to_string(one()) + " " + std::to_string(ten());
    EXPECT_TRUE(counted(trace_with({"-p", list}), "getppid", 11));
}

TEST_F(Neighbours, CommMatchesExistingAndLaterProcesses) {
    Stat stat({"--json", "--comm", "alpha"}, PidNamespace::launcher());
    Workload({"calls", "1000", "alpha"}).finish();
    Workload({"calls", "10000", "gamma"}).finish();
    EXPECT_TRUE(counted(trace_with({"--comm", "beta"}), "getppid", 10));
    EXPECT_TRUE(counted(Json::parse(stat.interrupt()), "getppid", 1101));
}

TEST_F(Neighbours, NoTargetMeansEverything) {
    const Json report = trace_with({});
    EXPECT_TRUE(counted(report, "getppid", 111));
    EXPECT_EQ(calls_of(process_of(report, ten()), "getppid"), 10);
}

TEST(Targets, EverythingStopsAtThePidNamespace) {
    Workload outside({"calls", "1000"});
    const PidNamespace pids;
    Workload inside({"calls", "10"});
    Stat stat({"-a", "--json"}, PidNamespace::launcher());
    outside.finish();
    inside.finish();
    EXPECT_TRUE(counted(Json::parse(stat.interrupt()), "getppid", 10));
}

TEST(Targets, EverythingWhileACommandRuns) {
    const PidNamespace pids;
    Workload other({"calls", "1000"});
    const Scratch scratch;
    Stat stat({"-a", "--json", "-o", scratch.path("out"), "--", workload_path(), "calls", "10"},
              PidNamespace::launcher());
    other.finish();
    stat.close_input();
    stat.output();
    EXPECT_TRUE(counted(Json::parse(scratch.read("out")), "getppid", 1010));
}

TEST(Targets, DescendantsOldAndNew) {
    const Json report = trace(Argv{"server"});
    EXPECT_TRUE(counted(report, "getppid", 1111));
    EXPECT_EQ(report.at("processes").size(), 4);
}

TEST(Targets, NoChildren) {
    EXPECT_TRUE(counted(trace({"server"}, {"--no-children"}), "getppid", 1));
}

TEST(Targets, OneThread) {
    Workload workload({"two-threads"});
    Stat stat({"--json", "-t", std::to_string(workload.count("second"))});
    workload.finish();
    EXPECT_TRUE(counted(Json::parse(stat.output()), "getppid", 200));
}

TEST(Targets, ThreadsAreShownApart) {
    Workload workload({"two-threads"});
    const Json process =
        process_of(trace(workload, {"--threads", "--no-children"}), workload.own_pid());
    const auto calls = [&](const char* comm, std::uint64_t tid) {
        return calls_of(one_with(process.at("threads"), {{"comm", comm}, {"tid", tid}}), "getppid");
    };
    EXPECT_EQ(calls("first", workload.count("first")), 100);
    EXPECT_EQ(calls("second", workload.count("second")), 200);
    EXPECT_EQ(calls("workload", workload.own_pid()), 400);
    EXPECT_EQ(calls_of(process, "getppid"), 700);
}

TEST(Targets, CommandIsCountedFromItsExec) {
    const Scratch scratch;
    run_checked(
        systoll({"stat", "--json", "-o", scratch.path("out"), "--", workload_path(), "server"}));
    const Json report = Json::parse(scratch.read("out"));
    EXPECT_TRUE(counted(report, "getppid", 1111));
    EXPECT_TRUE(has(row_of(report, "execve"), {{"calls", 1}, {"errors", 0}}));
}

TEST(Targets, KilledTargetEndsTheTrace) {
    Workload workload({"rounds", "10"});
    Stat stat(workload.as_target() + Argv{"--json"});
    workload.round();
    workload.signal(SIGKILL);
    const Json report = Json::parse(stat.output());
    EXPECT_TRUE(counted(report, "getppid", 10));
    EXPECT_TRUE(has(process_of(report, workload.own_pid()), {{"exited", true}}));
}

TEST(Targets, AbsentPidIsNamed) {
    const PidNamespace pids;
    for (const char* flag : {"-p", "-t"}) {
        const Outcome outcome = run(PidNamespace::launcher() + Argv{"stat", flag, "31999"});
        EXPECT_EQ(outcome.status, 1);
        EXPECT_THAT(outcome.err, HasSubstr("31999"));
        EXPECT_EQ(outcome.out, "");
    }
}

}  // namespace
}  // namespace systoll::test
