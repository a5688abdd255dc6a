// Every call is counted once, under the right name, with its errors and bytes.
#include "../support/tracing.h"

namespace systoll::test {
namespace {

TEST(Counts, ShortThreads) {
    const Json report = trace(Argv{"short-threads", "20000", "5"});
    EXPECT_TRUE(counted(report, "getppid", 100'000));
    EXPECT_EQ(calls_of(report, "exit"), 20'000);
    EXPECT_EQ(report.at("processes").size(), 1);
}

TEST(Counts, EveryCpuFlatOut) {
    Workload workload({"every-cpu", "300000"});
    const Json report = trace(workload);
    EXPECT_TRUE(counted(report, "getppid", 300'000 * workload.count("cpus")));
}

TEST(Counts, SignalReturnIsNoError) {
    Workload workload({"signals", "1000"});
    const Json report = trace(workload);
    ASSERT_EQ(workload.count("handled"), 1000);
    EXPECT_TRUE(has(row_of(report, "rt_sigreturn"), {{"calls", 1000}, {"errors", 0}}));
    EXPECT_TRUE(
        has(row_of(report, "rt_sigsuspend"), {{"calls", 1000}, {"errnos", {{"EINTR", 1000}}}}));
}

#ifdef __x86_64__
TEST(Counts, Int80UsesTheI386Table) {
    const Json report = trace(Argv{"int80", "1000"});
    EXPECT_TRUE(has(row_of(report, "getpid"), {{"abi", "i386"}, {"calls", 1000}, {"errors", 0}}));
    EXPECT_EQ(calls_of(report, "writev"), 0);
}
#endif

TEST(Counts, NumbersThatAreNoSyscall) {
    const Json report = trace(Argv{"numbers", "100", "999", "100000", "-1"});
    EXPECT_TRUE(has(row_of(report, "syscall_999"), {{"calls", 100}, {"errors", 100}}));
    EXPECT_TRUE(has(row_of(report, "out_of_range"),
                    {{"calls", 200}, {"errors", 200}, {"errnos", {{"ENOSYS", 200}}}}));
}

TEST(Counts, NumbersNewerThanTheNameTable) {
    const Json report = trace(Argv{"numbers", "7", "700", "1023"});
    EXPECT_TRUE(counted(report, "syscall_700", 7));
    EXPECT_TRUE(counted(report, "syscall_1023", 7));
}

TEST(Counts, CallsRefusedBySeccompHaveNoTime) {
    Workload workload({"refused", "1000"});
    const Json report = trace(workload);
    EXPECT_TRUE(has(row_of(report, "getppid"), {{"calls", 1000},
                                                {"errors", 1000},
                                                {"errnos", {{"EPERM", 1000}}},
                                                {"untimed_calls", 1000},
                                                {"kernel_ns", nullptr},
                                                {"wait_ns", nullptr},
                                                {"max_ns", nullptr}}));
    EXPECT_TRUE(has(process_of(report, workload.own_pid()), {{"seccomp", true}}));
}

TEST(Counts, ForkReturnsTwiceAndCountsOnce) {
    const Json report = trace(Argv{"forks", "1000"});
    EXPECT_TRUE(counted(report, "clone", 1000));
    // The parent exits too.
    EXPECT_TRUE(
        has(row_of(report, "exit_group"),
            {{"calls", 1001}, {"in_flight", 0}, {"kernel_ns", nullptr}, {"max_ns", nullptr}}));
    EXPECT_EQ(report.at("processes").size(), 1001);
}

TEST(Counts, RestartsAreNotErrors) {
    Workload workload({"interrupted", "50", "restart"});
    const Json report = trace(workload);
    ASSERT_EQ(workload.count("failures"), 0);
    EXPECT_TRUE(has(row_of(report, "read"),
                    {{"calls", 51}, {"restarts", 50}, {"errors", 0}, {"bytes", 1}}));
}

TEST(Counts, InterruptionWithoutRestartIsEintr) {
    Workload workload({"interrupted", "50", "fail"});
    const Json report = trace(workload);
    ASSERT_EQ(workload.count("failures"), 50);
    EXPECT_TRUE(has(row_of(report, "read"),
                    {{"calls", 51}, {"restarts", 0}, {"errors", 50}, {"errnos", {{"EINTR", 50}}}}));
}

TEST(Counts, ErrnosAndBytes) {
    Workload workload({"files"});
    const Json report = trace(workload);
    EXPECT_TRUE(has(row_of(report, "openat"), {{"calls", 60},
                                               {"errors", 50},
                                               {"errnos", {{"ENOENT", 30}, {"ENOTDIR", 20}}},
                                               {"bytes", nullptr}}));
    EXPECT_TRUE(has(row_of(report, "pwrite64"), {{"calls", 100}, {"bytes", 100'000}}));
    EXPECT_TRUE(has(row_of(report, "pread64"),
                    {{"calls", 45}, {"errnos", {{"EBADF", 5}}}, {"bytes", 20'000}}));
    // Those three, 10 close, the gate's readv and exit_group.
    EXPECT_TRUE(has(process_of(report, workload.own_pid()),
                    {{"comm", "workload"}, {"calls", 217}, {"errors", 55}, {"exited", true}}));

    const double rate = 100e9 / report.at("duration_ns").get<double>();
    EXPECT_TRUE(
        between(row_of(report, "pwrite64").at("calls_per_second"), rate * 0.99, rate * 1.01));
}

TEST(Counts, ExecFromAThreadThatIsNotTheLeader) {
    Workload workload({"thread-exec", "1000"});
    Stat stat(workload.as_target() + Argv{"--json"});
    workload.write("x");
    workload.round();
    const Json report = Json::parse(stat.interrupt());

    const Json execve = row_of(report, "execve");
    EXPECT_TRUE(has(execve, {{"calls", 1}, {"errors", 0}, {"untimed_calls", 0}}));
    EXPECT_TRUE(between(execve.at("kernel_ns"), 1, report.at("duration_ns")));
    EXPECT_TRUE(counted(report, "getppid", 1000));
    EXPECT_TRUE(has(process_of(report, workload.own_pid()), {{"exited", false}}));
    // Neither the old leader's wait nor the execve lingers: only the gate is in flight.
    for (const Json& row : report.at("syscalls")) {
        EXPECT_TRUE(has(row, {{"in_flight", row.at("name") == "readv" ? 1 : 0}}));
    }
}

}  // namespace
}  // namespace systoll::test
