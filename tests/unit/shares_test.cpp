// A figure that exceeds what it is compared with is shown as it is, or left out. None is cut to
// 100%.
#include <gmock/gmock.h>

#include "core/uses.h"
#include "samples.h"
#include "subjects/cache/report.h"
#include "subjects/devices/report.h"
#include "subjects/waits/report.h"

namespace systoll {
namespace {

using testing::HasSubstr;

constexpr std::uint32_t kDisk = 8 << 20;

// 10,000 reads of 150us, asleep for 100us each.
Sample direct_reads(std::uint64_t device_ns) {
    Sample sample;
    sample.of<WaitSample>().data.emplace();
    sample.of<DeviceSample>().data.emplace().devices[kDisk] = {"sda", {10'000}, 40'960'000};
    ProcessSample& process = add_process(sample, 1, "reader", 500'000'000);
    process.usage[USAGE_HELD_NS] = 1'000'000'000;
    process.rows[kRead] = timed_calls(10'000, 150'000, 100'000);
    add_wait(process, wait_key(RULE_IO, kRead), nullptr, 10'000, 1'000'000'000);
    auto& sums =
        process.rows[make_row_key(ROW_DEVICE, make_device_detail(REQUEST_READ, kDisk), kRead)].sums;
    sums[SUM_COUNT] = 10'000;
    sums[SUM_AMOUNT] = 40'960'000;
    sums[SUM_SPENT_NS] = sums[SUM_BLOCKED_NS] = device_ns;
    return sample;
}

TEST(Shares, DeviceTimeIsComparedWithTheWholeCalls) {
    const Interval interval = make_interval(direct_reads(1'200'000'000), {});
    EXPECT_EQ(interval.of<WaitReport>()->rows.at(0).device_ns, 1.2e9);
    EXPECT_THAT(interval.findings.at(0).evidence,
                HasSubstr("80% of those calls' time in the device"));
}

TEST(Shares, DeviceTimeThatOutlastsItsCallsIsNoShare) {
    const Interval interval = make_interval(direct_reads(1'800'000'000), {});
    EXPECT_THAT(interval.findings.at(0).evidence, HasSubstr("the device busy for 1.80s"));
}

TEST(Shares, OthersAreUnknownOnADiskThatKeepsNoStatistics) {
    Sample sample = direct_reads(1);
    EXPECT_EQ(make_interval(sample, {}).of<DeviceReport>()->devices.at(0).other_bytes(), 0);
    sample.of<DeviceSample>().data->devices.clear();
    EXPECT_FALSE(make_interval(sample, {}).of<DeviceReport>()->devices.at(0).other_bytes());
}

TEST(Shares, AnEstimatedTollCanExceedTheCpuTimeButNoFindingCan) {
    Sample sample;
    Tally& calls = add_process(sample, 1, "loop", 1'000'000 + 6000 * kProbeNs).rows[kGetppid] =
        timed_calls(6000, 200);
    calls.estimated = true;
    const Interval interval = make_interval(sample, {});
    EXPECT_EQ(interval.processes.at(0).costs.toll_pct(), 120);
    for (const Finding& finding : interval.findings) EXPECT_LE(finding.share_pct, 100);
}

TEST(Shares, MorePagesCanComeBackThanTheSpanEvicted) {
    Sample sample;
    CacheSample& cache = sample.of<CacheSample>().data.emplace();
    cache.targets[PAGES_EVICTED] = 100;
    cache.targets[PAGES_REFAULTED] = 250;
    EXPECT_EQ(make_interval(sample, {}).of<CacheReport>()->reread_pct, 250);
}

}  // namespace
}  // namespace systoll
