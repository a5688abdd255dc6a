#include <filesystem>

#include "../support/sandbox.h"
#include "../support/tracing.h"
#include "base/text.h"

namespace systoll::test {
namespace {

void move_to(const std::string& cgroup, const Workload& workload) {
    std::filesystem::create_directories(cgroup);
    write_file(cgroup + "/cgroup.procs", std::to_string(workload.pid()));
}

TEST(Cgroup, ParentCoversChildrenCreatedLater) {
    const std::string parent = "/sys/fs/cgroup/parent";
    Workload early({"calls", "1"});
    Workload sibling({"calls", "100"});
    move_to(parent + "/early", early);
    move_to(parent + "-sibling", sibling);

    Stat stat({"--json", "--cgroup", parent});
    Workload late({"calls", "10"});
    move_to(parent + "/late/deeper", late);
    for (Workload* workload : {&early, &late, &sibling}) workload->finish();
    EXPECT_TRUE(counted(Json::parse(stat.interrupt()), "getppid", 11));
}

TEST(Cgroup, ProcessCountsOnlyWhileInside) {
    const std::string cgroup = "/sys/fs/cgroup/visited";
    std::filesystem::create_directory(cgroup);
    Workload workload({"rounds", "100"});
    Stat stat({"--json", "--cgroup", cgroup});
    workload.round();
    move_to(cgroup, workload);
    workload.round();
    move_to("/sys/fs/cgroup", workload);
    workload.round();
    EXPECT_TRUE(counted(Json::parse(stat.interrupt()), "getppid", 100));
}

TEST(Cgroup, ACpuLimitIsNamedAsTheCauseOfStarvation) {
    write_file("/sys/fs/cgroup/cgroup.subtree_control", "+cpu");
    Workload workload({"rivals", "1", "1500"});
    move_to("/sys/fs/cgroup/rationed", workload);
    write_file("/sys/fs/cgroup/rationed/cpu.max", "20000 100000");
    const Json report = trace(workload);
    EXPECT_THAT(finding(report, "cpu-starved"),
                testing::AllOf(HasSubstr("/rationed was throttled for"), HasSubstr("cpu.max")));
    const double truth_us = std::stod(
        field_of(read_file("/sys/fs/cgroup/rationed/cpu.stat").value(), "throttled_usec").value());
    EXPECT_TRUE(
        between(report.at("processes").at(0).at("throttled_ns"), 800 * truth_us, 1001 * truth_us));
}

TEST(Cgroup, VersionOneIsRefusedByName) {
    const Scratch scratch;
    run_checked({"mount", "-t", "cgroup", "-o", "none,name=old", "old", scratch.path()});
    const Outcome outcome = run(systoll({"stat", "-d", "100ms", "--cgroup", scratch.path()}));
    run_checked({"umount", scratch.path()});
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err, HasSubstr("cgroup v1"));
}

TEST(Cgroup, AbsentPathIsNamed) {
    const Outcome outcome =
        run(systoll({"stat", "-d", "100ms", "--cgroup", "/sys/fs/cgroup/absent"}));
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err, HasSubstr("/sys/fs/cgroup/absent"));
}

}  // namespace
}  // namespace systoll::test
