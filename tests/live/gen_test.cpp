// The built-in workloads make the calls that they say they make.
#include <filesystem>

#include "../support/sandbox.h"
#include "../support/tracing.h"

namespace systoll::test {
namespace {

TEST(Gen, NullMakesOpsPerJob) {
    const Json report = systoll_json({"gen", "null", "--ops", "5000", "--numjobs", "3"});
    EXPECT_TRUE(counted(report, "getppid", 15'000));
    EXPECT_TRUE(has(report.at("workload"), {{"ops", 15'000}}));
}

TEST(Gen, RuntimeEndsTheJob) {
    const Json report = systoll_json({"gen", "null", "--runtime", "200ms"});
    EXPECT_GT(report.at("workload").at("ops"), 0);
    EXPECT_TRUE(counted(report, "getppid", report.at("workload").at("ops")));
}

TEST(Gen, IoReadsBlocksAndLeavesNoFile) {
    const Scratch scratch;
    const Json report = systoll_json({"gen", "io", "--size", "4M", "--bs", "4k", "--rw", "randread",
                                      "--number_ios", "3000", "--directory", scratch.path()});
    EXPECT_TRUE(
        has(row_of(report, "pread64"), {{"calls", 3000}, {"errors", 0}, {"bytes", 3000 * 4096}}));
    EXPECT_TRUE(has(report.at("workload"), {{"ops", 3000}}));
    EXPECT_TRUE(std::filesystem::is_empty(scratch.path()));
}

TEST(Gen, NoTraceNeedsNoPrivilege) {
    const Scratch scratch;
    const Json report = systoll_json({"gen", "null", "--ops", "1000", "--no-trace"},
                                     launcher_as_nobody(scratch, "-all"));
    EXPECT_TRUE(has(report.at("workload"), {{"ops", 1000}}));
    EXPECT_GT(report.at("workload").at("ops_per_second"), 0);
    EXPECT_TRUE(has(report, {{"schema", 1}}));
    EXPECT_EQ(report.size(), 2);
}

}  // namespace
}  // namespace systoll::test
