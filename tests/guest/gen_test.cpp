#include <filesystem>

#include "../support/page_cache.h"
#include "../support/tracing.h"

namespace systoll::test {
namespace {

TEST(Devices, NullBlockDevicesAreReadAndWrittenOnlyWhenTold) {
    const Argv io{"gen",
                  "io",
                  "--filename=/dev/nullb0:/dev/nullb1",
                  "--direct=1",
                  "--ioengine=libaio",
                  "--iodepth=8",
                  "--number_ios=500"};
    const Json report = systoll_json(io + Argv{"--rw=randread"});
    EXPECT_TRUE(counted(report, "io_submit", 500));
    EXPECT_TRUE(counted(report, "io_getevents", 500));
    EXPECT_THAT(run(systoll(io + Argv{"--rw=write"})).err, HasSubstr("--destroy-data"));
    EXPECT_EQ(systoll_json(io + Argv{"--rw=write", "--destroy-data"})["workload"]["ops"], 500);
}

TEST(Devices, ThePtiLineRunsSixteenJobsOnFourDevices) {
    Argv line{"gen",           "io",
              "--bs=4k",       "--size=128G",
              "--rw=randread", "--norandommap",
              "--direct=1",    "--ioengine=libaio",
              "--iodepth=64",  "--numjobs=4",
              "--runtime=2",   "--group_reporting"};
    for (const std::string name : {"nullb0", "nullb1", "nullb2", "nullb3"})
        line = line + Argv{"--name=" + name, "--filename=/dev/" + name};
    const Json report = systoll_json(line);
    const Json& workload = report.at("workload");
    EXPECT_TRUE(has(workload, {{"jobs", 16}, {"counts_agree", true}}));
    for (const char* name : {"nullb0", "nullb1", "nullb2", "nullb3"}) {
        std::uint64_t reads = 0;
        const std::vector<Json> jobs = all_with(workload.at("job_results"), {{"name", name}});
        for (const Json& job : jobs) reads += job.at("read").at("count").get<std::uint64_t>();
        EXPECT_EQ(jobs.size(), 4);
        EXPECT_GT(reads, 0);
        EXPECT_EQ(one_with(report.at("devices"), {{"name", name}}).at("read_bytes"), 4096 * reads);
    }
}

TEST(Devices, AMountedDeviceIsNeverWritten) {
    const Outcome outcome =
        run(systoll({"gen", "io", "--filename=/dev/vda", "--rw=write", "--destroy-data"}));
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err, HasSubstr("mounted"));
}

TEST(Devices, AMistypedDeviceIsNotCreated) {
    EXPECT_THAT(run(systoll({"gen", "io", "--filename=/dev/nullb9"})).err, HasSubstr("no device"));
    EXPECT_FALSE(std::filesystem::exists("/dev/nullb9"));
}

TEST(Cgroup, AMultipleOfMemoryRespectsAnAncestorsLimit) {
    write_file("/sys/fs/cgroup/cgroup.subtree_control", "+memory");
    std::filesystem::create_directories("/sys/fs/cgroup/small/inner");
    write_file("/sys/fs/cgroup/small/memory.max", "64M");
    const Argv inside{"sh", "-c", "echo $$ >/sys/fs/cgroup/small/inner/cgroup.procs; exec \"$@\"",
                      "sh", systoll_path()};
    const Json report = systoll_json(
        {"gen", "io", "--size=0.25xram", "--bs=1M", "--no-trace", "--directory=/scratch"}, inside);
    EXPECT_EQ(report["workload"]["ops"], 16);
}

// Needs a guest with 256 MB of memory.
TEST(SmallHost, TenTimesMemoryWakesKswapdOnlyWhenBuffered) {
    const Argv gen{
        "gen", "io",    "--size=10xram", "--bs=1M", "--number_ios=500",      "--directory=/scratch",
        "-i",  "200ms", "--json",        "--sweep", "cache=buffered,direct", "--rounds=1"};
    const Json variants =
        Json::parse(run_checked(systoll(gen), 5 * kPatience).out)["sweep"]["variants"];
    const Json& buffered = variants[0]["workload"];
    EXPECT_GT(buffered["residency"]["pages"], 2000 * kPagesPerMib);
    EXPECT_GT(buffered["residency"]["growth_pages"], 64 * kPagesPerMib);
    EXPECT_EQ(buffered["series"].front()["kswapd_cpu_ns"], 0);
    EXPECT_GT(buffered["series"].back()["cached_pages"],
              buffered["series"].front()["cached_pages"]);
    EXPECT_GT(variants[0]["reclaim"]["kswapd_wakeups"], 0);

    EXPECT_EQ(variants[1]["workload"]["residency"]["growth_pages"], 0);
    EXPECT_EQ(variants[1]["reclaim"]["kswapd_wakeups"], 0);
}

}  // namespace
}  // namespace systoll::test
