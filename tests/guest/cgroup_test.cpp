#include <array>
#include <filesystem>

#include "../support/account.h"
#include "../support/sandbox.h"
#include "../support/servers.h"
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

TEST(Cgroup, CompareNamesANewCpuLimit) {
    const std::string cgroup = "/sys/fs/cgroup/limited";
    write_file("/sys/fs/cgroup/cgroup.subtree_control", "+cpu");
    std::filesystem::create_directory(cgroup);
    const Redis redis;
    write_file(cgroup + "/cgroup.procs", std::to_string(redis.pid()));
    const Child load(redis.client("redis-benchmark") + Argv{"-l", "-q", "-c", "4", "-t", "set"});
    const Scratch scratch;
    for (const char* budget : {"off", "1%"}) {
        for (const auto& [name, limit] : {std::pair("a", "max"), {"b", "10000 100000"}}) {
            write_file(cgroup + "/cpu.max", limit);
            run_checked(systoll({"record", "-p", std::to_string(redis.pid()), "-d", "5", "--budget",
                                 budget, "--force", "-o", scratch.path(name)}));
        }
        const Json report = systoll_json({"compare", scratch.path("a"), scratch.path("b")});
        EXPECT_THAT(report.at("explanations").at(0).dump(),
                    testing::HasSubstr("CPU limit (cpu.max 10000 100000)"));
    }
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

// The job enters its cgroup the moment that is made, as a service does.
void run_in_new(const std::string& cgroup, const char* calls) {
    Child job({workload_path(), "calls", calls}, [&] {
        std::filesystem::create_directories(cgroup);
        write_file(cgroup + "/cgroup.procs", "0");
    });
    job.close_input();
    ASSERT_EQ(job.wait().status, 0);
    std::filesystem::remove(cgroup);
}

TEST(Cgroup, NamedTargetsAreFollowedThroughRestarts) {
    const std::string slice = "/sys/fs/cgroup/system.slice/";
    const auto container = [&](char digit, const std::string& name) {
        const std::string id(64, digit);
        std::filesystem::create_directories("/var/lib/docker/containers/" + id);
        write_file("/var/lib/docker/containers/" + id + "/config.v2.json",
                   R"({"Name":"/)" + name + R"("})");
        return slice + "docker-" + id + ".scope";
    };
    const std::array restarted{slice + "shop.service", container('a', "web")};
    for (const std::string& cgroup : restarted) std::filesystem::create_directories(cgroup);
    Stat stat({"--json", "--unit", "shop", "--container", "web"});
    for (const std::string& cgroup : restarted) {
        std::filesystem::remove(cgroup);
        run_in_new(cgroup, "1");
    }
    run_in_new(slice + "other.service", "1000");
    run_in_new(container('b', "other"), "1000");
    Workload made_anew({"calls", "10"});
    move_to(container('c', "web"), made_anew);
    sleep_for(kSecond);
    made_anew.finish();
    const Json report = Json::parse(stat.interrupt());
    EXPECT_TRUE(counted(report, "getppid", 12));
    EXPECT_EQ(calls_of(all_with(report.at("processes"), {{"container", "web"}}), "getppid"), 11);
    EXPECT_EQ(calls_of(all_with(report.at("programs"), {{"unit", "shop.service"}}), "getppid"), 1);
}

std::uint64_t calls_in(const Json& report, const std::string& cgroup) {
    return calls_of(all_with(report.at("processes"), {{"cgroup", cgroup}}), "getppid");
}

TEST(Cgroup, ShortProcessesAreCountedByCgroupAfterBothHaveGone) {
    const std::array<std::string, 3> cgroups{"/jobs/a", "/jobs/b", "/jobs/b2"};
    const Scratch scratch;
    Stat stat({"--json", "-a", "--record", scratch.path("trace")});
    for (std::size_t i = 0; i < cgroups.size(); i++) {
        const std::string folder = "/sys/fs/cgroup" + cgroups.at(i);
        std::filesystem::create_directories(folder);
        // A shell would make a getppid call of its own before it moved.
        Child job({workload_path(), "churn", "2000", std::to_string(i + 2)},
                  [&] { write_file(folder + "/cgroup.procs", "0"); });
        job.close_input();
        ASSERT_EQ(job.wait(5 * kPatience).status, 0);
        std::filesystem::remove(folder);
    }
    const Json live = Json::parse(stat.interrupt());
    for (std::size_t i = 0; i < cgroups.size(); i++) {
        const std::uint64_t calls = 2000 * (i + 2);
        EXPECT_EQ(calls_in(live, cgroups.at(i)), calls);
        EXPECT_TRUE(
            counted(systoll_json({"report", scratch.path("trace"), "--cgroup", cgroups.at(i)}),
                    "getppid", calls));
    }
}

// With no swap, nothing can be reclaimed, and the kernel makes the thread sleep instead.
TEST(Cgroup, AThreadOverItsMemoryLimitIsHeldUpByMemory) {
    write_file("/sys/fs/cgroup/cgroup.subtree_control", "+memory");
    Workload workload({"overreach", "5"});
    move_to("/sys/fs/cgroup/tight", workload);
    write_file("/sys/fs/cgroup/tight/memory.high", "4M");
    const Json report = trace(workload);
    const double asleep_ns = workload.time_ns("asleep_ns");
    EXPECT_GT(asleep_ns, 1e8);
    EXPECT_NEAR(wait_ns_of(report, {{"cause", "memory"}, {"idle", false}, {"waker", nullptr}}),
                asleep_ns, 0.05 * asleep_ns);
}

TEST(Cgroup, PathsAreThoseOfSystollsOwnNamespace) {
    Workload workload({"calls", "1"});
    move_to("/sys/fs/cgroup/pod/app", workload);
    std::filesystem::create_directories("/sys/fs/cgroup/pod/agent");
    const Argv confined{
        "sh", "-c", R"(echo $$ >/sys/fs/cgroup/pod/agent/cgroup.procs; exec unshare --cgroup "$@")",
        "sh", systoll_path()};
    EXPECT_EQ(calls_in(trace(workload, {}, confined), "/../app"), 1);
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

TEST(Cgroup, APodInVersionOneGetsAWarning) {
    const Scratch hierarchy;
    const Scratch scratch;
    run_checked({"mount", "-t", "cgroup", "-o", "none,name=pods", "pods", hierarchy.path()});
    const std::string pod = hierarchy.path("kubepods/pod" + std::string(32, 'a'));
    Workload workload({"calls", "1"});
    move_to(pod + '/' + std::string(64, 'b'), workload);
    const Outcome by_pod =
        run(systoll({"serve", "--by", "pod", "-d", "100ms", "--textfile", scratch.path("a.prom")}));
    const Outcome of_pod = run(systoll({"stat", "-d", "100ms", "--pod", "aaaaaaaa"}));
    workload.finish();
    run_checked({"umount", hierarchy.path()});
    EXPECT_EQ(by_pod.status, 0);
    EXPECT_THAT(by_pod.err, HasSubstr("warning: --by pod needs cgroup v2"));
    EXPECT_THAT(of_pod.err, HasSubstr("cgroup v1"));
}

TEST(Cgroup, AbsentPathIsNamed) {
    const Outcome outcome =
        run(systoll({"stat", "-d", "100ms", "--cgroup", "/sys/fs/cgroup/absent"}));
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err, HasSubstr("/sys/fs/cgroup/absent"));
}

}  // namespace
}  // namespace systoll::test
