// Targets that leave a trace, and traces that end badly.
#include "../support/sandbox.h"
#include "../support/tracing.h"

namespace systoll::test {
namespace {

TEST(Endings, AProcessThatChangesItsNameIsNoLongerCharged) {
    const Scratch scratch;
    run_checked({"cp", "/bin/sh", scratch.path("leaver")});
    const PidNamespace inside;
    Stat stat({"--json", "--comm", "leaver"}, PidNamespace::launcher());
    run({scratch.path("leaver"), "-c", "exec sleep 0.1"});
    const Json process = one_with(Json::parse(stat.interrupt())["processes"], {{"comm", "leaver"}});
    EXPECT_EQ(calls_of(process, "exit_group"), 0U);
    EXPECT_EQ(process["in_flight"], 0);
    EXPECT_EQ(process["exited"], false);
}

TEST(Endings, AThreadThatExitsEndsTheTraceBeforeItIsReaped) {
    Workload workload({"calls", "10"});
    Stat stat({"--json", "-t", std::to_string(workload.pid())});
    workload.close_input();
    EXPECT_TRUE(counted(Json::parse(stat.output()), "getppid", 10));
}

TEST(Endings, TheCommandIsSeenOutWhenItsReportCannotBeWritten) {
    const Argv stat = systoll({"stat", "-i", "50ms", "-o", "/dev/full", "--", "sh", "-c"});
    const Outcome failing = run(stat + Argv{"sleep 0.3; exit 7"});
    EXPECT_EQ(failing.status, 7);
    EXPECT_THAT(failing.err, HasSubstr("No space left"));
    EXPECT_EQ(run(stat + Argv{"true"}).status, 1);
}

}  // namespace
}  // namespace systoll::test
