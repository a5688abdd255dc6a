#include "../support/page_cache.h"
#include "../support/tracing.h"

namespace systoll::test {
namespace {

TEST(Cache, ColdReadAddsPagesAndASecondReadNone) {
    const Disk disk;
    const std::string path = disk.cold_file("data", 256);
    Workload reader({"reread", path});
    Stat stat(Argv{"--json"} + reader.as_target());
    reader.round();
    const double resident = resident_pages(path);
    const Mapping held = hold_pages(path);
    reader.finish();
    const Json cold = Json::parse(stat.output());
    const Json file = file_of(cold, path);
    EXPECT_TRUE(near(file["added_pages"], 65536, 1));
    EXPECT_TRUE(near(file["added_pages"], resident + file["evicted_pages"].get<double>(), 1));
    EXPECT_TRUE(near(cold["processes"][0]["added_pages"], 65536, 1));
    EXPECT_TRUE(near(row_of(cold, "pread64")["added_pages"], 65536, 1));
    EXPECT_TRUE(near(cold["cache"]["cgroups"][0]["added_pages"], 65536, 1));
    EXPECT_GE(cold["cache"]["host"]["added_pages"], cold["cache"]["added_pages"]);
    EXPECT_EQ(cold["cache"]["read_hit_pct"], 0);

    const Json warm = trace({"file", path, "read"});
    EXPECT_TRUE(has(row_of(warm, "pread64"), {{"added_pages", 0}}));
    EXPECT_EQ(warm["cache"]["read_hit_pct"], 100);
}

TEST(Cache, HalfOfTwoPassesAreHits) {
    const Disk disk;
    const Json report = trace({"file", disk.cold_file("data", 16), "read", "read"});
    EXPECT_TRUE(near(report["cache"]["read_hit_pct"], 50, 1));
}

TEST(Cache, FadviseAndTruncateDropPages) {
    for (const char* step : {"fadvise", "halve"}) {
        const Disk disk;
        const std::string path = disk.cold_file("data", 32);
        Workload workload({"file", path, step});
        Stat stat(Argv{"--json"} + workload.as_target());
        // The pages are there only for the moment that is measured: see hold_pages.
        (void)hold_pages(path);
        const double before = resident_pages(path);
        workload.finish();
        const double dropped = before - resident_pages(path);
        const Json report = Json::parse(stat.output());
        EXPECT_GT(dropped, 4000) << step;
        EXPECT_TRUE(near(file_of(report, path)["dropped_pages"], dropped, 1)) << step;
        EXPECT_TRUE(near(report["processes"][0]["dropped_pages"], dropped, 1)) << step;
        EXPECT_EQ(file_of(report, path)["evicted_pages"], 0) << step;
    }
}

TEST(Cache, ReadingAgainAfterFadviseIsNoRefault) {
    const Disk disk;
    const std::string path = disk.cold_file("data", 16);
    const Json file = file_of(trace({"file", path, "read", "fadvise", "read"}), path);
    EXPECT_TRUE(near(file["added_pages"], 32 * kPagesPerMib, 1));
    EXPECT_EQ(file["refaulted_pages"], 0);
}

TEST(Cache, DontCacheDropsWhatItAddsOrIsRefused) {
    const Disk disk;
    const std::string path = disk.cold_file("data", 32);
    Workload workload({"file", path, "dontcache"});
    const Json report = trace(workload);
    if (workload.count("supported") == 0) {
        EXPECT_TRUE(has(row_of(report, "preadv2"), {{"errors", 1}, {"added_pages", 0}}));
        return;
    }
    const Json file = file_of(report, path);
    EXPECT_TRUE(near(file["added_pages"], 32 * kPagesPerMib, 1));
    EXPECT_TRUE(near(file["dropped_pages"], 32 * kPagesPerMib - resident_pages(path), 1));
    EXPECT_TRUE(has(file, {{"evicted_pages", 0}}));
    EXPECT_EQ(report["cache"]["read_hit_pct"], 0);
}

TEST(Cache, WritesDirtyPagesAndReadNothing) {
    const Disk disk;
    const std::string path = disk.cold_file("data", 8);
    const Json report = trace({"file", path, "write"});
    EXPECT_TRUE(near(file_of(report, path)["dirtied_pages"], 8 * kPagesPerMib, 1));
    EXPECT_TRUE(report["cache"]["read_hit_pct"].is_null());
}

TEST(Cache, TmpfsIsKeptApart) {
    const Scratch memory("/dev/shm");
    const std::string path = memory.path("data");
    run_checked({"truncate", "-s", "4M", path});
    const Json report = trace({"file", path, "write", "read", "unlink"});
    EXPECT_TRUE(has(report["cache"], {{"evicted_pages", 0},
                                      {"dropped_pages", 0},
                                      {"read_hit_pct", nullptr},
                                      {"tmpfs_freed_pages", 4 * kPagesPerMib}}));
    EXPECT_TRUE(all_with(report["cache"]["files"], {{"path", path}}).empty());
}

TEST(Cache, SparseColdReadsBesideAWriterAreNeverHits) {
    const Disk disk;
    Workload reader({"file", disk.cold_file("read", 64), "sparse"});
    Workload writer({"file", disk.cold_file("written", 16), "write"});
    Stat stat(Argv{"--json"} + reader.as_target() + writer.as_target());
    writer.close_input();
    reader.finish();
    const Json report = Json::parse(stat.output());
    EXPECT_GT(row_of(report, "pread64")["added_pages"], 128);  // more than it read
    EXPECT_EQ(report["cache"]["read_hit_pct"], 0);
    EXPECT_EQ(process_of(report, reader.own_pid())["read_hit_pct"], 0);
}

TEST(Cache, OtherProcessesPagesAreOnlyTheHosts) {
    const Disk disk;
    const std::string path = disk.cold_file("data", 16);
    Workload target({"calls", "1"});
    Workload bystander({"file", path, "read"});
    Stat stat(Argv{"--json"} + target.as_target());
    bystander.finish();
    target.finish();
    const Json cache = Json::parse(stat.output())["cache"];
    EXPECT_GE(cache["host"]["added_pages"], 16 * kPagesPerMib);
    EXPECT_LT(cache["added_pages"], kPagesPerMib);
    EXPECT_TRUE(all_with(cache["files"], {{"path", path}}).empty());
}

// `make soak` runs this with a million files.
TEST(Cache, ManyFilesFoldIntoOtherAndTheHeavyOneStays) {
    const std::string count =
        environment("SYSTOLL_TEST_FILES").empty() ? "5000" : environment("SYSTOLL_TEST_FILES");
    const Disk disk;
    const std::string heavy = disk.cold_file("heavy", 16);
    Workload workload({"small-files", disk.path(), count, heavy});
    const Json report = trace(workload);
    EXPECT_EQ(row_of(report, "pread64")["added_pages"], std::stoull(count) + 16 * kPagesPerMib);
    EXPECT_TRUE(near(file_of(report, heavy)["added_pages"], 16 * kPagesPerMib, 1));
    EXPECT_GT(file_of(report, "(other)")["added_pages"], 0);
    const Json& files = report["cache"]["files"];
    EXPECT_LE(files.size(), 1001U);
    for (const char* key : {"added_pages", "dropped_pages"}) {
        std::uint64_t sum = 0;
        for (const Json& file : files) sum += file[key].get<std::uint64_t>();
        EXPECT_EQ(sum, report["cache"][key]) << key;
    }
}

TEST(Cache, CanBeTurnedOff) {
    const Json report = trace({"calls", "10"}, {"--no-cache"});
    EXPECT_TRUE(counted(report, "getppid", 10));
    EXPECT_TRUE(has(report, {{"cache", nullptr}, {"reclaim", nullptr}}));
    EXPECT_TRUE(has(report["processes"][0], {{"added_pages", nullptr}, {"stalls", nullptr}}));
    EXPECT_THAT(report["unavailable"]["cache"].get<std::string>(), HasSubstr("--no-cache"));
}

TEST(Cache, BytesWrittenStandBesideThoseDirtied) {
    const Disk disk;
    Workload workload({"file", disk.cold_file("data", 8), "write", "commit"});
    const Json report = trace(workload, {"--record", disk.path("trace")});
    EXPECT_EQ(row_of(report, "pwrite64").at("written_bytes"), 10 << 20);
    const double dirtied =
        process_of(report, workload.own_pid()).at("dirtied_pages").get<double>() * 4096;
    const std::string text = run_checked(systoll({"report", disk.path("trace"), "--full"})).out;
    EXPECT_THAT(text_row(text, "workload"), Not(testing::IsEmpty()));
    EXPECT_THAT(text, HasSubstr("WRITTEN"));
    // Whether folios are large depends on the kernel and the filesystem.
    EXPECT_EQ(text.find("DIRTIED exceeds WRITTEN") != std::string::npos, dirtied > 20 << 20);
    EXPECT_TRUE(fits_terminal(text));
    EXPECT_EQ(
        row_of(trace_command({"dd", "if=/dev/zero", "of=/dev/null", "count=9", "status=none"}),
               "write")
            .at("written_bytes"),
        0);
}

}  // namespace
}  // namespace systoll::test
