// Block requests, against /proc/diskstats and a device of known delay.
#include "devices.h"
#include "../support/page_cache.h"
#include "../support/tracing.h"
#include "base/text.h"

namespace systoll::test {
namespace {

// Reads, writes and bytes.
std::array<std::uint64_t, 3> load_on(const std::string& name) {
    const std::vector<std::string> words = split(read_line("/sys/block/" + name + "/stat"), " ");
    const auto at = [&](std::size_t column) { return std::stoull(words.at(column)); };
    return {at(0), at(4), 512 * (at(2) + at(6))};
}

std::string add_slow_device(const std::string& label, std::uint64_t delay_ns) {
    return add_null_device(label, "echo 2 >irqmode; echo 2048 >hw_queue_depth; echo " +
                                      std::to_string(delay_ns) + " >completion_nsec");
}

TEST(BlockDevices, RequestsInTheirThousandsAtOnceAreAllCounted) {
    const std::string name = add_slow_device("deep", 1'000'000'000);
    const Json report =
        systoll_json({"gen", "io", "--filename=/dev/" + name, "--direct=1", "--ioengine=libaio",
                      "--rw=randread", "--bs=4k", "--iodepth=2000", "--number_ios=4000"});
    EXPECT_TRUE(has(one_with(report["devices"], {{"name", name}}),
                    {{"read_bytes", 4000 * 4096}, {"untimed", 0}}));
    EXPECT_EQ(report["lost"]["total"], 0);
}

TEST(BlockDevices, ThousandsThatWaitForTheDriverKeepTheirOwner) {
    const std::string name = add_null_device(
        "narrow", "echo 2 >irqmode; echo 64 >hw_queue_depth; echo 100000000 >completion_nsec");
    write_file("/sys/block/" + name + "/queue/scheduler", "mq-deadline");
    write_file("/sys/block/" + name + "/queue/nr_requests", "2048");
    const Json report =
        systoll_json({"gen", "io", "--filename=/dev/" + name, "--direct=1", "--ioengine=libaio",
                      "--rw=randread", "--bs=4k", "--iodepth=2000", "--number_ios=3000"});
    EXPECT_EQ(one_with(report["devices"], {{"name", name}})["read_bytes"], 3000 * 4096);
}

TEST(BlockDevices, RequestsThroughAStackAreCountedOnceAndTimed) {
    constexpr double kDelayNs = 1e7;
    const std::string name = add_slow_device("slow", kDelayNs);
    add_mapped_device("stacked", "linear /dev/" + name + " 0");
    const auto before = load_on(name);
    const Json report = trace_command({"dd", "if=/dev/dm-0", "of=/dev/dm-0", "bs=16k", "count=50",
                                       "iflag=direct", "oflag=direct"});
    const auto after = load_on(name);
    const Json device = one_with(report["devices"], {{"name", name}});
    EXPECT_TRUE(has(device, {{"reads", after[0] - before[0]},
                             {"writes", after[1] - before[1]},
                             {"bytes", after[2] - before[2]},
                             {"reads", 50},
                             {"other_bytes", 0}}));
    EXPECT_NEAR(device["device_ns"], 100 * kDelayNs, 10 * kDelayNs);
    EXPECT_TRUE(all_with(report["devices"], {{"name", "dm-0"}}).empty());
    const Json wait = one_with(report["waits"],
                               {{"syscall", "read"}, {"object", "/dev/dm-0"}, {"cause", "disk"}});
    EXPECT_TRUE(near(wait["device_ns"], 50 * kDelayNs, 10));
}

// The driver hands requests back while it is over its rate, and they are issued again.
TEST(BlockDevices, MultipathAndRetriesCountEachRequestOnce) {
    const std::string settings = "echo 1 >memory_backed; echo 16 >cache_size; echo 1 >mbps";
    const std::string path = add_null_device("path", settings);
    const std::string busy = add_null_device("busy", settings);
    add_mapped_device("paths", multipath_to(path));
    const Json report = trace_command({"sh", "-ec", R"(
        for disk in mapper/paths nvme0n1 $0; do for turn in 1 2 3; do
            dd if=/dev/$disk of=/dev/$disk bs=16k count=10 iflag=direct oflag=direct conv=fsync
        done; done)",
                                       busy});
    run_checked({"/usr/sbin/dmsetup", "remove", "paths", "--noudevsync"});
    for (const std::string& name : {path, std::string("nvme0c0n1"), busy}) {
        EXPECT_TRUE(has(one_with(report["devices"], {{"name", name}}),
                        {{"reads", 30}, {"writes", 30}, {"flushes", 3}, {"bytes", 60 << 14}}));
    }
    for (const auto& [kind, count] : {std::pair{"reads", 90}, {"writes", 90}, {"flushes", 9}})
        EXPECT_EQ(sum_of(report["devices"], kind), count) << report["devices"];
    EXPECT_EQ(report["lost"]["total"], 0);
}

// The limit is on the cgroup's parent, and a process that is not traced shares it.
TEST(BlockDevices, WhatIoMaxHoldsBackIsTheTargetsAndTheLimitIsNamed) {
    const std::string direct = add_null_device("direct");
    const std::string buffered = add_null_device("buffered");
    run_checked({"sh", "-ec", R"(
        cd /sys/fs/cgroup; echo +io >cgroup.subtree_control; mkdir -p slow/job
        for disk; do echo $(cat /sys/block/$disk/dev) rbps=1048576 wiops=20 >slow/io.max; done)",
                 "sh", direct, buffered});
    const std::string enter = "echo $$ >/sys/fs/cgroup/slow/job/cgroup.procs; ";
    const std::uint64_t earlier_bytes = load_on(buffered)[2];
    const Child neighbour(
        {"sh", "-ec", enter + "exec dd if=/dev/$0 of=/dev/null bs=64k iflag=direct", direct});
    const Json report = trace_command({"sh", "-ec", enter + R"(
        dd if=/dev/$0 of=/dev/$0 bs=64k count=16 iflag=direct oflag=direct
        dd if=/dev/$1 of=/dev/null bs=64k count=8)",
                                       direct, buffered});
    const Json first = one_with(report["devices_by_program"], {{"name", direct}});
    EXPECT_TRUE(has(first, {{"comm", "dd"}, {"read_bytes", 16 << 16}, {"write_bytes", 16 << 16}}));
    const Json second = one_with(report["devices"], {{"name", buffered}});
    EXPECT_TRUE(has(second, {{"bytes", load_on(buffered)[2] - earlier_bytes}, {"other_bytes", 0}}));
    EXPECT_TRUE(between(first.value("throttled", Json()), 8, 32));
    EXPECT_THAT(finding(report, "disk-bound"),
                testing::AllOf(HasSubstr("rbps=1048576 wiops=20 in /sys/fs/cgroup/slow/io.max"),
                               Not(HasSubstr("Others"))));
}

TEST(BlockDevices, ASyncHasItsJournalsWritesAndFlushes) {
    const Disk disk;
    run_checked({"sync"});
    const Json report = trace_command(
        {"dd", "if=/dev/zero", "of=" + disk.path("log"), "bs=4k", "count=50", "oflag=dsync"});
    const Json device = report["devices"][0];
    EXPECT_GE(device["flushes"], 50);
    EXPECT_LT(device["other_bytes"], device["bytes"].get<double>() / 10) << device;
}

TEST(BlockDevices, WritebackGoesToWhoeverDirtiedTheFileOrElseIsCalledSo) {
    const Disk disk;
    run_checked({"sync"});
    Child writer({"sh", "-c", R"(read go; printf %1048576s x >"$0"; echo written; read end)",
                  disk.path("ours")});
    Stat stat({"--json", "-p", std::to_string(writer.pid())});
    writer.write("\n");
    writer.read_line();
    write_file(disk.path("theirs"), std::string(2 << 20, 'x'));
    run_checked({"sync"});
    const Json device = Json::parse(stat.interrupt())["devices"][0];
    EXPECT_TRUE(between(device["write_bytes"], 1 << 20, 1.1 * (1 << 20)));
    EXPECT_TRUE(between(device["writeback_bytes"], 2 << 20, device["other_bytes"]));
}

}  // namespace
}  // namespace systoll::test
