// These need a guest with 256 MB of memory and a disk.
#include <unistd.h>

#include <filesystem>

#include "../support/page_cache.h"
#include "../support/tracing.h"
#include "base/text.h"

namespace systoll::test {
namespace {

constexpr std::uint64_t kStreamMib = 768;

void empty_the_cache() {
    sync();
    write_file("/proc/sys/vm/drop_caches", "3");
}

// /proc/vmstat and kswapd's schedstat, once kswapd has stopped working.
class Kernel {
public:
    Kernel() : kswapd_(trim(run_checked({"pgrep", "-x", "kswapd0"}).out)) {
        do {
            kswapd_cpu_ns = read_cpu_ns();
            sleep_for(300 * kMillisecond);
        } while (read_cpu_ns() != kswapd_cpu_ns);
        evicted = vmstat("pgsteal_file");
        wakeups = vmstat("pageoutrun");
        refaults = vmstat("workingset_refault_file");
    }

    double kswapd_cpu_ns = 0;
    double evicted = 0;
    double wakeups = 0;
    double refaults = 0;

private:
    [[nodiscard]] double read_cpu_ns() const {
        return std::stod(read_line("/proc/" + kswapd_ + "/schedstat"));
    }

    std::string kswapd_;
};

Json stalls_in(const Json& report, const std::string& cause, const std::string& syscall) {
    return one_with(report["reclaim"]["stalled"], {{"cause", cause}, {"syscall", syscall}});
}

// The parameter is what turns the multi-generational LRU on or off.
class Reclaim : public testing::TestWithParam<const char*> {
protected:
    void SetUp() override {
        write_file("/sys/kernel/mm/lru_gen/enabled", GetParam());
        empty_the_cache();
    }

    // Traces the job inside a cgroup with a 32 MiB limit.
    static Json trace_limited(const Argv& job) {
        const std::string cgroup = "/sys/fs/cgroup/limited";
        write_file("/sys/fs/cgroup/cgroup.subtree_control", "+memory");
        std::filesystem::create_directory(cgroup);
        write_file(cgroup + "/memory.max", "32M");
        Workload workload(job);
        write_file(cgroup + "/cgroup.procs", std::to_string(workload.pid()));
        return trace(workload);
    }

    Disk disk_;
};

INSTANTIATE_TEST_SUITE_P(Mglru, Reclaim, testing::Values("n", "y"));

TEST_P(Reclaim, AStreamBesideARereaderMatchesTheKernelAndNamesBoth) {
    const std::string stream_path = disk_.cold_file("stream", kStreamMib);
    const std::string small_path = disk_.cold_file("small", 8);
    Workload stream({"file", stream_path, "read"});
    Workload rereader({"reread", small_path});
    const double refaults_at_launch = vmstat("workingset_refault_file");
    Stat stat({"--json", "-a", "--max-threads", "1000"});
    const Kernel before;
    rereader.round();
    stream.finish();
    const Kernel settled;
    const double lost = 8 * kPagesPerMib - resident_pages(small_path);
    rereader.round();
    const double resident_at_end = resident_pages(stream_path);
    const Kernel after;
    const std::string output = stat.interrupt();
    const double refaults_at_exit = vmstat("workingset_refault_file");
    const Json report = Json::parse(output);
    const Json& cache = report["cache"];
    const Json& reclaim = report["reclaim"];

    EXPECT_GT(cache["evicted_pages"], kStreamMib * kPagesPerMib / 2);
    EXPECT_TRUE(near(cache["evicted_pages"], after.evicted - before.evicted, 2));
    EXPECT_TRUE(near(reclaim["kswapd_wakeups"], after.wakeups - before.wakeups, 2));
    EXPECT_TRUE(near(reclaim["kswapd_cpu_ns"], after.kswapd_cpu_ns - before.kswapd_cpu_ns, 10));
    // systoll's own code has been evicted too, and comes back as it ends.
    EXPECT_TRUE(between(cache["host"]["refaulted_pages"], after.refaults - before.refaults,
                        refaults_at_exit - refaults_at_launch));
    EXPECT_TRUE(
        has(reclaim["nodes"][0], {{"node", 0}, {"kswapd_wakeups", reclaim["kswapd_wakeups"]}}));

    const Json streamed = file_of(report, stream_path);
    // As it ends, systoll evicts more of the stream, partly before the probes are detached.
    const double added = streamed["added_pages"];
    EXPECT_TRUE(between(streamed["evicted_pages"], 0.99 * (added - resident_at_end),
                        1.01 * (added - resident_pages(stream_path))));
    EXPECT_TRUE(
        near(process_of(report, stream.own_pid())["evicted_pages"], streamed["evicted_pages"], 1));
    EXPECT_LT(cache["sampled"]["reread_pct"], 10);
    EXPECT_TRUE(between(cache["sampled"]["eviction_age_p50_ns"], 1e7, report["duration_ns"]));

    EXPECT_THAT(finding(report, "cache-churn"),
                testing::AllOf(HasSubstr(stream_path), HasSubstr(small_path)));
    ASSERT_EQ(cache["culprits"].size(), 1U);
    EXPECT_EQ(cache["culprits"][0]["pid"], stream.own_pid());
    ASSERT_GT(lost, kPagesPerMib);
    EXPECT_TRUE(has(cache["victims"][0], {{"path", small_path}, {"pid", rereader.own_pid()}}));
    EXPECT_TRUE(near(cache["victims"][0]["refaulted_pages"], lost, 10));
}

TEST_P(Reclaim, ACgroupLimitStallsReadsWhileKswapdIsIdle) {
    const std::string path = disk_.cold_file("data", 96);
    const Json report = trace_limited({"file", path, "read", "read"});
    EXPECT_EQ(report["reclaim"]["kswapd_wakeups"], 0);
    const Json stalls = stalls_in(report, "cgroup", "pread64");
    EXPECT_GT(stalls["stalls"], 10);
    EXPECT_TRUE(between(stalls["p50_ns"], 1, stalls["max_ns"]));
    EXPECT_TRUE(has(row_of(report, "pread64"),
                    {{"stalls", stalls["stalls"]}, {"stall_ns", stalls["stall_ns"]}}));

    // A working set that does not fit: all that the second pass adds has been evicted before.
    const Json file = file_of(report, path);
    EXPECT_TRUE(
        near(file["refaulted_pages"], file["added_pages"].get<double>() - 96 * kPagesPerMib, 10));
    EXPECT_GT(report["cache"]["sampled"]["reread_pct"], 40);
    EXPECT_THAT(finding(report, "cache-thrash"), HasSubstr(path));
    EXPECT_THAT(
        finding(report, "cache-thrash"),
        testing::AllOf(HasSubstr("stalled for memory"), HasSubstr("cgroup's memory limit")));
    EXPECT_EQ(finding(report, "reclaim-stall"), "");
    EXPECT_EQ(finding(report, "cache-churn"), "");
    const Json cgroup = one_with(report["cache"]["cgroups"], {{"path", "/limited"}});
    EXPECT_TRUE(near(cgroup["evicted_pages"], file["evicted_pages"], 2));
}

TEST_P(Reclaim, AStallOutsideASyscallIsAPageFaults) {
    const Json report = trace_limited({"file", disk_.cold_file("data", 64), "touch"});
    EXPECT_GT(stalls_in(report, "cgroup", "page_fault")["stalls"], 0);
}

TEST(SmallHost, ALargeCatIsChurnAndOneThatFitsIsNothing) {
    const Disk disk;
    empty_the_cache();
    const std::string fits = disk.cold_file("fits", 24);
    const Json calm = trace_command({"cat", fits, fits});
    for (const char* id : {"cache-churn", "cache-thrash", "reclaim-stall"})
        EXPECT_EQ(finding(calm, id), "");
    const Json report = trace_command({"cat", disk.cold_file("large", 300)});
    EXPECT_THAT(finding(report, "cache-churn"),
                testing::AllOf(HasSubstr("cat ("), HasSubstr("/large"),
                               HasSubstr("this kernel has no RWF_DONTCACHE")));
    EXPECT_EQ(finding(report, "cache-thrash"), "");
}

TEST(Stalls, DirtyThrottlingIsChargedToTheWrite) {
    const Disk disk;
    const std::string ratio = read_line("/proc/sys/vm/dirty_ratio");
    write_file("/proc/sys/vm/dirty_bytes", "262144");
    const Json report = trace({"file", disk.cold_file("data", 16), "write"});
    write_file("/proc/sys/vm/dirty_ratio", ratio);
    const Json stalls = stalls_in(report, "dirty", "pwrite64");
    // The kernel plans pauses of one tick to 200 ms.
    EXPECT_TRUE(between(stalls["max_ns"], 1e6, 2e8));
}

// ext4 has no buffered writes that do not block.
TEST(Xfs, AWriterThatIsRefusedInPlaceOfPausingHasNoStall) {
    const Disk disk;
    const Scratch folder;
    const std::string image = disk.cold_file("image", 400);
    run_checked(
        {"sh", "-ec",
         R"(mkfs.xfs -q "$0"; mount -o loop "$0" "$1"; dd if=/dev/zero of="$1/data" bs=1M count=32 conv=fsync)",
         image, folder.path()});
    const std::string ratio = read_line("/proc/sys/vm/dirty_ratio");
    write_file("/proc/sys/vm/dirty_bytes", "262144");
    const Json row = row_of(trace({"nowait", folder.path("data")}), "pwritev2");
    write_file("/proc/sys/vm/dirty_ratio", ratio);
    run_checked({"umount", folder.path()});
    EXPECT_GT(row["dirtied_pages"], 0);
    EXPECT_EQ(row["stalls"], 0);
}

// Asking for more huge pages than there is memory makes the writer reclaim for itself.
TEST(Stalls, DirectReclaimAndCompactionAreChargedToTheCall) {
    const Disk disk;
    Workload({"file", disk.cold_file("data", 256), "read"}).finish();
    const std::string script =
        "cd /proc/sys/vm; echo 200 >nr_hugepages; echo 0 >nr_hugepages; echo 1 >compact_memory";
    const Outcome outcome =
        run_checked(systoll({"stat", "--json", "-o", "-", "--", "sh", "-c", script}));
    const Json report = Json::parse(outcome.out);
    EXPECT_GT(stalls_in(report, "direct", "write")["stall_ns"], 0);
    EXPECT_GT(stalls_in(report, "compaction", "write")["stall_ns"], 0);
}

TEST(Unmounted, AFilesystemThatSystollCannotSeeIsNamedByDevice) {
    const Disk disk;
    const std::string path = disk.cold_file("data", 4);
    Workload workload({"file", path, "read"});
    const Argv without_disk{
        "unshare", "--mount",     "sh", "-c", "umount -l /scratch && exec \"$@\"",
        "sh",      systoll_path()};
    const Json file = one_with(trace(workload, {}, without_disk)["cache"]["files"],
                               {{"added_pages", 4 * kPagesPerMib}});
    EXPECT_EQ(file["partial"], true);
    EXPECT_THAT(file["path"].get<std::string>(),
                testing::MatchesRegex("\\[device [0-9]+:0\\]/systoll-test.*/data"));
}

}  // namespace
}  // namespace systoll::test
