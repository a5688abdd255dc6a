#include <gmock/gmock.h>

#include "base/text.h"
#include "base/units.h"
#include "core/interval.h"
#include "host/mounts.h"
#include "render/text.h"
#include "samples.h"
#include "subjects/cache/report.h"
#include "subjects/reclaim/report.h"

namespace systoll {
namespace {

constexpr Call kWrite = 1;

void add_pages(ProcessSample& process, Call call, std::uint64_t pages) {
    process.rows[make_row_key(ROW_PAGES, PAGES_ADDED, call)].sums[SUM_AMOUNT] = pages;
}

Figure hit_pct(std::uint64_t read_pages, std::uint64_t added_by_reads) {
    Sample sample;
    sample.of<CacheSample>().data.emplace();
    ProcessSample& process = add_process(sample, 1, "app");
    process.rows[kRead].sums[SUM_BUFFERED_BYTES] = read_pages * kPageBytes;
    add_pages(process, kRead, added_by_reads);
    add_pages(process, kWrite, 1'000'000);
    return make_interval(sample, {}).of<CacheReport>()->read_hit_pct;
}

TEST(Memory, TheHitRatioStaysInRangeAndIgnoresWrites) {
    EXPECT_EQ(hit_pct(100, 0), 100);
    EXPECT_EQ(hit_pct(100, 25), 75);
    EXPECT_EQ(hit_pct(100, 5000), 0);
    EXPECT_EQ(hit_pct(0, 10), std::nullopt);
}

// Process 1 streams through one file, and process 2's file loses pages.
Sample churning_sample() {
    Sample sample;
    CacheSample& cache = sample.of<CacheSample>().data.emplace();
    add_pages(add_process(sample, 1, "stream"), kRead, 9000);
    add_pages(add_process(sample, 2, "server"), kRead, 500);
    for (const auto& [pid, evicted] : {std::pair(1U, 7000), std::pair(2U, 400)}) {
        FileSample& file = cache.files[{pid, 1, 0}];
        file.path = "/" + std::string(200, 'p') + "\x1b/file" + std::to_string(pid);
        file.owner = {pid, 1};
        file.pages[PAGES_EVICTED] = evicted;
    }
    cache.host[PAGES_ADDED] = cache.targets[PAGES_ADDED] = 10'000;
    cache.host[PAGES_EVICTED] = cache.targets[PAGES_EVICTED] = 8000;
    cache.cached_pages = 16'000;
    sample.of<ReclaimSample>().data.emplace().host_stalls[STALL_COMPACTION] = 3;
    sample.processes[{1, 1}].rows[make_row_key(ROW_STALL, STALL_COMPACTION, 326)] =
        timed_calls(3, 123'456);
    return sample;
}

TEST(Memory, TheCulpritsOwnFileIsNoVictim) {
    const Interval interval = make_interval(churning_sample(), {});
    const CacheReport& cache = *interval.of<CacheReport>();
    ASSERT_EQ(cache.culprits.size(), 1U);
    EXPECT_EQ(cache.culprits[0].program.name, "stream");
    EXPECT_EQ(cache.culprits[0].share_pct, 90);
    ASSERT_EQ(cache.victims.size(), 1U);
    EXPECT_THAT(cache.victims[0].path, testing::EndsWith("file2"));
    EXPECT_EQ(cache.files.other[PAGES_EVICTED], 600U);
    EXPECT_EQ(cache.turnover_ns, 4e9);
}

TEST(Memory, WithoutEvictionNobodyIsBlamed) {
    Sample sample = churning_sample();
    sample.of<CacheSample>().data->host[PAGES_EVICTED] = 0;
    const CacheReport cache = *make_interval(sample, {}).of<CacheReport>().data;
    EXPECT_TRUE(cache.culprits.empty());
    EXPECT_EQ(cache.turnover_ns, std::nullopt);
}

TEST(Memory, TextFitsEightyColumns) {
    const std::string text = interval_text(make_interval(churning_sample(), {}), {.full = true});
    EXPECT_THAT(text, testing::HasSubstr("Culprit: stream (1)"));
    EXPECT_THAT(text, testing::HasSubstr("copy_file_range"));
    for (const std::string& line : split(text, "\n")) {
        EXPECT_LE(display_width(line), 80U) << line;
        EXPECT_EQ(line, printable(line));
    }
}

TEST(Mounts, PrefersTheWholeFilesystemAndRespectsPartialMounts) {
    const Mounts mounts(
        "1 0 8:1 /srv /bound rw - ext4 /dev/sda1 rw\n"
        "2 0 8:1 / / rw - ext4 /dev/sda1 rw\n"
        "3 2 0:40 /@home /my\\040home rw - btrfs /dev/sdb rw\n"
        "garbage\n");
    EXPECT_EQ(mounts.resolve(8 << 20 | 1, "/srv/a"), "/srv/a");
    EXPECT_EQ(mounts.resolve(40, "/@home/a"), "/my home/a");
    EXPECT_EQ(mounts.resolve(40, "/@homework/a"), std::nullopt);
    EXPECT_EQ(mounts.resolve(41, "/a"), std::nullopt);
}

}  // namespace
}  // namespace systoll
