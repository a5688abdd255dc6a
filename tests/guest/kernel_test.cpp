// Kernels set up in other ways. tests/run.sh gives PtiOn and Lockdown boots of their own.
#include "../support/sandbox.h"
#include "../support/tracing.h"

namespace systoll::test {
namespace {

void expect_refusal(const Argv& launcher, const std::string& cause, const std::string& remedy) {
    const Outcome stat = run(launcher + Argv{"stat", "--", "true"});
    EXPECT_EQ(stat.status, 1);
    EXPECT_THAT(stat.err,
                testing::AllOf(HasSubstr(cause), HasSubstr(remedy), Not(HasSubstr("CAP_BPF"))));
    const Outcome doctor = run(launcher + Argv{"doctor"});
    EXPECT_EQ(doctor.status, 1);
    EXPECT_THAT(doctor.out + doctor.err, HasSubstr(cause));
}

// Where one boot leaves its measurement for the next.
std::string crossing_without_pti_file() {
    return environment("SYSTOLL_GUEST_SHARE") + "/crossing-without-pti";
}

TEST(Kernel, MissingBtfIsNamed) {
    expect_refusal(launcher_hiding({"/sys/kernel/btf"}), "BTF", "CONFIG_DEBUG_INFO_BTF");
}

TEST(Kernel, ALoneTracerSeesNoOther) {
    EXPECT_TRUE(has(systoll_json({"calibrate"}).at("calibration"), {{"other_tracer", false}}));
}

TEST(Lockdown, ConfidentialityIsNamed) {
    ASSERT_THAT(read_line("/sys/kernel/security/lockdown"), HasSubstr("[confidentiality]"));
    expect_refusal(systoll({}), "lockdown", "integrity");
}

TEST(PtiOff, IsReported) {
    ASSERT_THAT(read_line("/proc/cmdline"), HasSubstr("pti=off"));
    const Json report = systoll_json({"calibrate"});
    EXPECT_TRUE(has(report.at("host"), {{"pti", false}}));
    write_file(crossing_without_pti_file(), report.at("calibration").at("crossing_ns").dump());
}

TEST(PtiOn, IsReportedAndQuadruplesTheCrossing) {
    ASSERT_THAT(read_line("/proc/cmdline"), HasSubstr("pti=on"));
    const Json report = systoll_json({"calibrate"});
    EXPECT_TRUE(has(report.at("host"), {{"pti", true}}));
    const std::string without_ns = read_line(crossing_without_pti_file());
    ASSERT_NE(without_ns, "") << "PtiOff must run first";
    EXPECT_GE(report.at("calibration").at("crossing_ns"), 4 * std::stod(without_ns));
}

}  // namespace
}  // namespace systoll::test
