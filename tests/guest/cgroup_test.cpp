#include <filesystem>

#include "../support/sandbox.h"
#include "../support/tracing.h"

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
