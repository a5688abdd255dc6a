// The built-in workloads make the calls that they say they make.
#include <filesystem>

#include "../support/page_cache.h"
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

Json workload_of(const Argv& arguments) {
    return systoll_json(Argv{"gen"} + arguments + Argv{"--no-trace"}).at("workload");
}

std::uint64_t own_calls(const Json& workload, const std::string& name) {
    return one_with(workload.at("syscalls"), {{"name", name}}).at("calls");
}

TEST(Gen, BatchingCutsLibaiosCallsPerIo) {
    const Json sweep = systoll_json({"gen", "io", "--ioengine=libaio", "--iodepth=64", "--size=1M",
                                     "--number_ios=3200", "--sweep", "batch=1,32",
                                     "--rounds=1"})["sweep"]["variants"];
    EXPECT_EQ(calls_of(sweep[0], "io_submit") + calls_of(sweep[0], "io_getevents"), 6400U);
    EXPECT_EQ(sweep[0]["workload"]["per_op"]["syscalls"], 2);
    EXPECT_LE(calls_of(sweep[1], "io_submit") + calls_of(sweep[1], "io_getevents"), 320U);
    EXPECT_LE(sweep[1]["workload"]["per_op"]["syscalls"], 0.1);
}

TEST(Gen, AnFioCommandLineWorksAsTyped) {
    const Disk disk;
    const Json workload =
        workload_of({"io", "--name=test", "--bs=4k", "--size=1M", "--rw=randread", "--norandommap",
                     "--direct=1", "--ioengine=libaio", "--iodepth=64", "--numjobs=4",
                     "--runtime=1", "--time_based", "--group_reporting", "--unlink=1",
                     "--filename=" + disk.path("a") + ":" + disk.path("b"), "-i", "250ms"});
    EXPECT_TRUE(has(workload, {{"name", "test"}, {"jobs", 4}}));
    EXPECT_GE(workload["series"].back()["end_ns"], 1e9);
    EXPECT_GE(workload["series"].size(), 2U);
    EXPECT_EQ(workload["residency"]["end_pages"], 0);
    EXPECT_TRUE(std::filesystem::is_empty(disk.path()));
}

TEST(Gen, OnePassReadsEveryBlockOfEveryFileOnce) {
    const Disk disk;
    const Json workload = workload_of({"io", "--rw=randread", "--size=3000k", "--nrfiles=3",
                                       "--numjobs=2", "--verify", "--directory", disk.path()});
    EXPECT_EQ(workload["ops"], 1500);
    EXPECT_TRUE(
        has(workload["residency"], {{"start", "cold"}, {"start_pages", 0}, {"end_pages", 1500}}));
}

TEST(Gen, MixSyncAndSeedAreHonoured) {
    const Argv mixed{"io",        "--rw=randrw",       "--rwmixread=75",
                     "--size=1M", "--number_ios=2000", "--verify"};
    const Json workload = workload_of(mixed);
    const std::uint64_t writes = own_calls(workload, "pwrite64");
    EXPECT_TRUE(between(writes, 420, 580));
    // A sync comes before the next I/O, so none follows the last write.
    const Argv synced{"io", "--rw=write", "--size=1M", "--number_ios=500", "--fsync=100"};
    EXPECT_EQ(own_calls(workload_of(synced), "fsync"), 4);
    EXPECT_EQ(own_calls(workload_of(synced + Argv{"--end_fsync=1"}), "fsync"), 5);
    EXPECT_EQ(own_calls(workload_of(mixed), "pwrite64"), writes);
    // Two seeds can give the same count by chance.
    const auto with_seed = [&](const char* seed) {
        return own_calls(workload_of(mixed + Argv{"--randseed", seed}), "pwrite64");
    };
    EXPECT_THAT((std::array{with_seed("7"), with_seed("8")}), Not(testing::Each(writes)));
}

TEST(Gen, TheRateLimitIsNeverExceeded) {
    const Json workload = workload_of({"io", "--size=1M", "--rate_iops=200", "--number_ios=41"});
    EXPECT_EQ(workload["ops"], 41);
    EXPECT_LE(workload["ops_per_second"], 205);
}

TEST(Gen, ClockReadsAreAsChosen) {
    const Json real = systoll_json({"gen", "io", "--size=400k", "--clock=syscall"});
    EXPECT_TRUE(counted(real, "clock_gettime", 200));
    EXPECT_EQ(real["workload"]["latency"][0]["count"], 100);
    EXPECT_TRUE(workload_of({"io", "--size=400k", "--clock=none"})["latency"].empty());
}

TEST(Gen, MetaTimesEveryOperationByKind) {
    const Json workload = workload_of({"meta", "--ops=800", "--numjobs=2", "--directory=/dev/shm"});
    for (const char* kind : {"create", "read", "stat", "delete"}) {
        const Json latency = one_with(workload["latency"], {{"kind", kind}});
        EXPECT_EQ(latency["count"], 400);
        EXPECT_TRUE(between(latency["p50_ns"], 1, latency["max_ns"]));
    }
}

TEST(Gen, AColdStartIsRealOrLabelledWarm) {
    const Disk disk;
    EXPECT_EQ(workload_of({"io", "--size=4M", "--directory", disk.path()})["residency"]["start"],
              "cold");
    EXPECT_EQ(workload_of({"io", "--size=4M", "--directory", disk.path(),
                           "--start=warm"})["residency"]["start"],
              "warm");
    const Outcome memory =
        run_checked(systoll({"gen", "io", "--size=4M", "--directory=/dev/shm", "--no-trace"}));
    EXPECT_THAT(memory.out, HasSubstr("started warm, NOT cold"));
    EXPECT_TRUE(fits_terminal(memory.out));
}

TEST(Gen, OnlyBufferedReadsGrowTheCache) {
    const Disk disk;
    const Json variants = systoll_json(
        {"gen", "io", "--size=16M", "--bs=64k", "--rw=randread", "--directory", disk.path(),
         "--rounds=1", "--sweep", "cache=buffered,direct,dontcache,fadvise"})["sweep"]["variants"];
    ASSERT_EQ(variants.size(), 4U);
    for (const Json& variant : variants) {
        if (variant["value"] == "dontcache" && !variant["not_run"].is_null()) {
            EXPECT_THAT(variant["not_run"].get<std::string>(),
                        HasSubstr("nearest mode is --cache=fadvise"));
            continue;
        }
        const double expected = variant["value"] == "buffered" ? 16 * kPagesPerMib : 0;
        const double traced = variant["cache"]["added_pages"].get<double>() -
                              variant["cache"]["dropped_pages"].get<double>();
        EXPECT_NEAR(variant["workload"]["residency"]["growth_pages"], expected, 80)
            << variant["value"];
        EXPECT_NEAR(traced, expected, 80) << variant["value"];
    }
}

TEST(Gen, CachedPagesSurviveDontcache) {
    const Disk disk;
    const std::string path = disk.cold_file("data", 16);
    const Argv io{"gen", "io", "--rw=randread", "--bs=64k", "--no-trace", "--filename", path};
    run_checked(systoll(io + Argv{"--size=8M"}));
    const Outcome outcome = run(systoll(io + Argv{"--cache=dontcache", "--start=as-is"}));
    if (outcome.status != 0) EXPECT_THAT(outcome.err, HasSubstr("no RWF_DONTCACHE"));
    EXPECT_TRUE(near(resident_pages(path), 8 * kPagesPerMib, 1));
}

}  // namespace
}  // namespace systoll::test
