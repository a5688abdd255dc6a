#include "gen/series.h"

#include "base/clock.h"

namespace systoll {
namespace {

TEST(Series, AShortLastStepJoinsTheOneBeforeAndIsSavedSo) {
    std::vector<std::uint64_t> saved_ops;
    Series series(kSecond, [&](const SeriesPoint& point) { saved_ops.push_back(point.ops); });
    SeriesPoint kernel;
    kernel.evicted_pages = 5;
    series.add(kernel, kSecond, 100);
    series.add(kernel, 2 * kSecond, 300);
    series.add(kernel, 2001 * kMillisecond, 301);
    const std::vector<SeriesPoint> points = series.finish();
    ASSERT_EQ(points.size(), 2U);
    EXPECT_EQ(points[1].end_ns, 2001 * kMillisecond);
    EXPECT_EQ(points[1].duration_ns, 1001 * kMillisecond);
    EXPECT_EQ(points[1].evicted_pages, 10);
    EXPECT_THAT(saved_ops, testing::ElementsAre(100, 201));
}

TEST(Series, StepsThatWereMissedAreNotMadeUp) {
    Series series(kSecond, [](const SeriesPoint&) {});
    EXPECT_EQ(series.due_ns(), kSecond);
    series.add({}, 1001 * kMillisecond, 0);
    EXPECT_EQ(series.due_ns(), 2 * kSecond);
    series.add({}, 4900 * kMillisecond, 0);
    EXPECT_EQ(series.due_ns(), 6 * kSecond);
}

}  // namespace
}  // namespace systoll
