// The guest has three CPUs online, of four possible.
#include "../support/sandbox.h"
#include "../support/tracing.h"

namespace systoll::test {
namespace {

class Cpus : public testing::Test {
protected:
    void SetUp() override {
        ASSERT_EQ(read_line("/sys/devices/system/cpu/possible"), "0-3");
        ASSERT_EQ(read_line("/sys/devices/system/cpu/online"), "0-2");
    }
    void TearDown() override { set_online(true); }

    // The middle one, so that the online numbers have a gap.
    static void set_online(bool online) {
        write_file("/sys/devices/system/cpu/cpu1/online", online ? "1" : "0");
    }

    static void expect_exact(Workload& workload, Stat& stat, std::uint64_t cpus) {
        workload.finish();
        EXPECT_EQ(workload.count("cpus"), cpus);
        EXPECT_TRUE(counted(Json::parse(stat.output()), "getppid", cpus * 20'000));
    }
};

TEST_F(Cpus, OneIsOffline) {
    set_online(false);
    Workload workload({"every-cpu", "20000"});
    Stat stat(workload.as_target() + Argv{"--json"});
    expect_exact(workload, stat, 2);
}

TEST_F(Cpus, OneComesOnlineWhileTracing) {
    Workload workload({"every-cpu", "20000"});
    set_online(false);
    Stat stat(workload.as_target() + Argv{"--json"});
    set_online(true);
    expect_exact(workload, stat, 3);
}

TEST_F(Cpus, CountsOutliveTheirCpu) {
    Workload workload({"rounds", "1000"});
    run_checked({"taskset", "-pc", "1", std::to_string(workload.pid())});
    Stat stat(workload.as_target() + Argv{"--json"});
    workload.round();
    set_online(false);
    workload.round();
    EXPECT_TRUE(counted(Json::parse(stat.interrupt()), "getppid", 2000));
}

}  // namespace
}  // namespace systoll::test
