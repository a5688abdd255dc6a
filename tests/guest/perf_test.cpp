// Debian's kernels add a level 3 to perf_event_paranoid, and make it the default.
#include "../support/sandbox.h"
#include "../support/tracing.h"

namespace systoll::test {
namespace {

Json counters_with(const std::string& capabilities) {
    const Scratch scratch;
    const Argv stat{"stat", "--json", "-o", "-", "--no-cache", "--no-traps", "--", "true"};
    const Outcome outcome = run_checked(launcher_as_nobody(scratch, capabilities) + stat);
    return Json::parse(outcome.out).at("counters");
}

TEST(PerfCounters, EachRemedyForDebiansRefusalWorks) {
    const std::string setting = "/proc/sys/kernel/perf_event_paranoid";
    ASSERT_EQ(read_line(setting), "3");
    const Json refused = counters_with("+bpf,+perfmon");
    EXPECT_TRUE(refused.at("task_clock_ns").is_null());
    EXPECT_THAT(refused.at("unavailable").get<std::string>(),
                testing::AllOf(HasSubstr("CAP_SYS_ADMIN"), HasSubstr("perf_event_paranoid=2"),
                               Not(HasSubstr("CAP_PERFMON"))));
    EXPECT_TRUE(between(counters_with("+sys_admin").at("task_clock_ns"), 1, 1e11));

    write_file(setting, "2");
    EXPECT_TRUE(between(counters_with("+bpf,+perfmon").at("task_clock_ns"), 1, 1e11));
    write_file(setting, "3");
}

}  // namespace
}  // namespace systoll::test
