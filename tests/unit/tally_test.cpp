#include "core/tally.h"

#include <gtest/gtest.h>

#include <bit>

#include "samples.h"

namespace systoll {
namespace {

TEST(Histogram, ABucketsMiddleIsWithinSevenPercentUpToAnHour) {
    for (std::uint64_t ns = 1; ns < 3'600'000'000'000; ns += ns / 101 + 1) {
        const auto exact = static_cast<double>(ns);
        EXPECT_NEAR(static_cast<double>(bucket_middle_ns(time_bucket(ns))), exact, 0.07 * exact);
        EXPECT_EQ(floor_log2(ns), std::bit_width(ns) - 1);
    }
}

TEST(Histogram, ExtremesStayInRange) {
    EXPECT_EQ(time_bucket(0), 0U);
    EXPECT_EQ(time_bucket(UINT64_MAX), TIME_BUCKETS - 1U);
    EXPECT_EQ(size_bucket(0), 0U);
    EXPECT_EQ(size_bucket(1), 1U);
    EXPECT_EQ(size_bucket(4096), 13U);
    EXPECT_EQ(size_bucket(1ULL << 40), SIZE_BUCKETS - 1U);
}

TEST(Tally, PercentilesOfMergedTallies) {
    Tally tally = timed_calls(980, 1000);
    tally.merge(timed_calls(1, 5'000'000));
    tally.merge(timed_calls(19, 50'000));
    EXPECT_EQ(tally.sums[SUM_COUNT], 1000U);
    EXPECT_NEAR(tally.percentile_ns(0.5).value_or(0), 1000, 70);
    EXPECT_NEAR(tally.percentile_ns(0.99).value_or(0), 50'000, 3500);
    EXPECT_EQ(tally.percentile_ns(1), 5'000'000);
}

TEST(Tally, NoTimesMeansNoPercentile) {
    EXPECT_EQ(Tally().percentile_ns(0.5), std::nullopt);
    EXPECT_EQ(Tally().percentile_ns(1), std::nullopt);
}

}  // namespace
}  // namespace systoll
