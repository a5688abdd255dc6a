#include "core/workload.h"
#include "subjects/cache/report.h"

#include <gtest/gtest.h>

#include <set>

#include "gen/block_order.h"
#include "samples.h"

namespace systoll {
namespace {

TEST(BlockOrder, AShuffledPassVisitsEachBlockOnce) {
    for (const std::uint64_t blocks : {1, 2, 3, 64, 65, 1000, 4097}) {
        for (const std::uint64_t key : {0ULL, 7ULL, ~0ULL}) {
            Shuffle order(blocks, key);
            std::set<std::uint64_t> seen;
            for (std::uint64_t i = 0; i < blocks; i++) seen.insert(order.next().value());
            EXPECT_FALSE(order.next());
            EXPECT_EQ(seen.size(), blocks);
            EXPECT_EQ(*seen.rbegin(), blocks - 1);
        }
    }
}

TEST(BlockOrder, AShuffledPassLooksNothingLikeAStream) {
    Shuffle order(10'000, 1);
    int neighbours = 0;
    for (std::uint64_t i = 0, last = 0; i < 10'000; i++) {
        const std::uint64_t block = order.next().value();
        neighbours += block - std::exchange(last, block) < 8 ? 1 : 0;
    }
    EXPECT_LT(neighbours, 30);
}

TEST(Workload, TheSelfCheckNoticesOneMissingCall) {
    Sample sample;
    add_process(sample, 1, "job").rows[kRead] = timed_calls(999, 1000);
    WorkloadRun run{{}, make_interval(sample, {})};
    run.result.ops = 333;
    run.result.calls[kRead] = 1000;
    EXPECT_EQ(run.counts_agree(), false);
    run.result.calls[kRead] = 999;
    EXPECT_EQ(run.counts_agree(), true);
    EXPECT_EQ(run.per_operation().crossing_ns, 3 * kCrossingNs);
    run.trace.reset();
    EXPECT_EQ(run.counts_agree(), std::nullopt);
    EXPECT_EQ(run.per_operation().crossing_ns, std::nullopt);
}

TEST(Workload, CondensingASeriesKeepsItsTotals) {
    std::vector<SeriesPoint> series;
    for (std::uint64_t i = 1; i <= 5; i++) series.push_back({i * 10, 10, i, 1, 2, i});
    const std::vector<SeriesPoint> points = condense(series, 2);
    ASSERT_EQ(points.size(), 2U);
    EXPECT_EQ(points[0].ops + points[1].ops, 15U);
    EXPECT_EQ(points[0].kswapd_core_pct(), 10);
    EXPECT_EQ(points[1].cached_pages, 5);
}

TEST(Sample, ExtendingAddsCountsAndKeepsOnlyTheLatestCallsInFlight) {
    Sample first;
    add_process(first, 1, "sh", 100).rows[kRead] = timed_calls(2, 1000);
    add_process(first, 2, "idle").in_flight.push_back({kEpollWait, 5});
    first.of<CacheSample>().data.emplace().files[{}].pages[PAGES_ADDED] = 4;
    Sample second = first;
    second.processes.erase({2, 1});
    second.processes[{1, 1}].comm = "tar";
    first.extend(second);
    EXPECT_EQ(first.duration_ns, 2 * second.duration_ns);
    EXPECT_EQ(first.of<CacheSample>()->files.at({}).pages[PAGES_ADDED], 8U);
    const Interval interval = make_interval(first, {});
    EXPECT_EQ(interval.processes.at(0).comm, "tar");
    EXPECT_EQ(interval.total.calls(), 4U);
    EXPECT_EQ(interval.total.in_flight, 0U);
}

}  // namespace
}  // namespace systoll
