// Block requests, against /proc/diskstats and a device of known delay.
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

// Returns its name.
std::string add_slow_device(const std::string& label, std::uint64_t delay_ns) {
    Child maker({"sh", "-ec", R"(
        mount -t configfs none /sys/kernel/config 2>/dev/null || true
        mkdir /sys/kernel/config/nullb/$0; cd /sys/kernel/config/nullb/$0
        echo 2 >irqmode; echo $1 >completion_nsec; echo 2048 >hw_queue_depth; echo 1 >power
        ls /sys/block | grep -x -e $0 -e nullb$(cat index))",
                 label, std::to_string(delay_ns)});
    return maker.read_line();
}

TEST(BlockDevices, RequestsInTheirThousandsAtOnceAreAllCounted) {
    const std::string name = add_slow_device("deep", 1'000'000'000);
    const Json report =
        systoll_json({"gen", "io", "--filename=/dev/" + name, "--direct=1", "--ioengine=libaio",
                      "--rw=randread", "--bs=4k", "--iodepth=2000", "--number_ios=4000"});
    EXPECT_EQ(one_with(report["devices"], {{"name", name}})["read_bytes"], 4000 * 4096);
    EXPECT_EQ(report["lost"]["total"], 0);
}

TEST(BlockDevices, RequestsThroughAStackAreCountedOnceAndTimed) {
    constexpr double kDelayNs = 1e7;
    const std::string name = add_slow_device("slow", kDelayNs);
    run_checked({"/usr/sbin/dmsetup", "create", "stacked", "--noudevsync", "--table",
                 "0 65536 linear /dev/" + name + " 0"});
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
