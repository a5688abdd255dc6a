// Debian's kernels add a level 3 to perf_event_paranoid, and make it the default.
#include "../support/sandbox.h"
#include "../support/tracing.h"

namespace systoll::test {
namespace {

// Why there are no cycles. An emulated CPU has none to count, but only a kernel that lets systoll
// ask will say so.
std::string reason_with(const std::string& capabilities) {
    const Scratch scratch;
    const Argv gen{"gen", "null", "--no-trace", "--ops", "100"};
    const Json report = systoll_json(gen, launcher_as_nobody(scratch, capabilities));
    return report.at("workload").at("counters").at("unavailable");
}

TEST(PerfCounters, EachRemedyForDebiansRefusalWorks) {
    const std::string setting = "/proc/sys/kernel/perf_event_paranoid";
    ASSERT_EQ(read_line(setting), "3");
    EXPECT_THAT(reason_with("+perfmon"),
                testing::AllOf(HasSubstr("CAP_SYS_ADMIN"), HasSubstr("perf_event_paranoid=2"),
                               Not(HasSubstr("CAP_PERFMON"))));
    EXPECT_EQ(reason_with("+sys_admin"), "this machine has no hardware counters");

    write_file(setting, "2");
    EXPECT_EQ(reason_with("+perfmon"), "this machine has no hardware counters");
    write_file(setting, "3");
}

}  // namespace
}  // namespace systoll::test
