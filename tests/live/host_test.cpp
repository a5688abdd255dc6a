// Privileges, `doctor` and `calibrate`.
#include <sys/utsname.h>

#include "../support/sandbox.h"
#include "../support/tracing.h"

namespace systoll::test {
namespace {

testing::AssertionResult traces_exactly(const Argv& launcher) {
    Workload workload({"server"});
    return counted(trace(workload, {}, launcher), "getppid", 1111);
}

TEST(Host, NoPrivilegeIsNamed) {
    const Scratch scratch;
    const Argv nobody = launcher_as_nobody(scratch, "-all");
    const Outcome stat = run(nobody + Argv{"stat", "--", "true"});
    EXPECT_EQ(stat.status, 1);
    EXPECT_THAT(stat.err, testing::AllOf(HasSubstr("CAP_BPF"), HasSubstr("sudo")));
    const Outcome doctor = run(nobody + Argv{"doctor"});
    EXPECT_EQ(doctor.status, 1);
    EXPECT_THAT(doctor.out + doctor.err, HasSubstr("CAP_BPF"));
}

TEST(Host, AFileSizeLimitDoesNotStopLoading) {
    EXPECT_TRUE(traces_exactly(Argv{"prlimit", "--fsize=0"} + systoll({})));
}

TEST(Host, TwoCapabilitiesSufficeEvenWithNoMemlock) {
    const Scratch scratch;
    EXPECT_TRUE(traces_exactly(Argv{"prlimit", "--memlock=0"} +
                               launcher_as_nobody(scratch, "+bpf,+perfmon")));
}

TEST(Host, TracefsIsNotNeeded) {
    EXPECT_TRUE(traces_exactly(launcher_hiding({"/sys/kernel/tracing", "/sys/kernel/debug"})));
}

TEST(Host, DoctorFindsThatTracingWorks) {
    const Outcome outcome = run(systoll({"doctor"}));
    EXPECT_EQ(outcome.status, 0) << outcome.out << outcome.err;
    EXPECT_THAT(outcome.out, HasSubstr("BTF"));
    EXPECT_TRUE(fits_terminal(outcome.out));
}

TEST(Calibrate, MeasuresAndDescribesTheHost) {
    const Json report = systoll_json({"calibrate"});
    const Json& costs = report.at("calibration");
    for (const char* key : {"crossing_ns", "probe_ns", "clock_vdso_ns", "clock_syscall_ns"}) {
        EXPECT_TRUE(between(costs.at(key), 1, 1e6)) << key;
    }
    for (const char* key : {"bystander_ns", "way_in_ns", "way_out_ns", "seccomp_ns"}) {
        EXPECT_TRUE(between(costs.at(key), 0, 1e6)) << key;
    }
    EXPECT_TRUE(
        between(costs.at("crossing_ns"), costs.at("crossing_p10_ns"), costs.at("crossing_p90_ns")));

    utsname system{};
    uname(&system);
    EXPECT_TRUE(
        has(report.at("host"),
            {{"kernel", std::string(system.release)},
             {"pti", read_file("/proc/cpuinfo").value_or("").find(" pti ") != std::string::npos},
             {"clocksource",
              read_line("/sys/devices/system/clocksource/clocksource0/current_clocksource")}}));
    EXPECT_TRUE(
        has(report.at("host").at("mitigations"),
            {{"spectre_v2", read_line("/sys/devices/system/cpu/vulnerabilities/spectre_v2")}}));
}

TEST(Calibrate, WithoutPrivilegeGivesWhatNeedsNoBpf) {
    const Scratch scratch;
    const Argv nobody = launcher_as_nobody(scratch, "-all");
    const Json costs = systoll_json({"calibrate"}, nobody).at("calibration");
    for (const char* key : {"crossing_ns", "clock_vdso_ns", "clock_syscall_ns", "seccomp_ns"}) {
        EXPECT_TRUE(between(costs.at(key), 0, 1e6)) << key;
    }
    EXPECT_TRUE(has(costs, {{"probe_ns", nullptr},
                            {"bystander_ns", nullptr},
                            {"way_in_ns", nullptr},
                            {"way_out_ns", nullptr}}));
    EXPECT_TRUE(fits_terminal(run_checked(nobody + Argv{"calibrate"}).out));
}

// Only a guest is known to have no other tracer, so the opposite case is a guest test.
TEST(Calibrate, NoticesAnotherTracer) {
    const Workload idle({"rounds", "1"});
    const Stat other(idle.as_target());
    EXPECT_TRUE(has(systoll_json({"calibrate"}).at("calibration"), {{"other_tracer", true}}));
}

}  // namespace
}  // namespace systoll::test
