#include "core/interval.h"

#include <gtest/gtest.h>

#include "core/columns.h"
#include "samples.h"

namespace systoll {
namespace {

Figure figure(const Costs& costs, std::string_view key) {
    return column(key).read(costs);
}

TEST(Interval, SplitsACallsCostAndTakesProbeTimeOutOfTheToll) {
    Sample sample;
    add_process(sample, 7, "app", 1'100'000).rows[kRead] = timed_calls(1000, 5700, 5000);
    const Costs costs = make_interval(sample, {}).processes.at(0).costs;
    EXPECT_EQ(figure(costs, "crossing_ns"), 200'000);
    EXPECT_EQ(figure(costs, "kernel_ns"), 500'000);
    EXPECT_EQ(figure(costs, "wait_ns"), 5'000'000);
    EXPECT_EQ(figure(costs, "calls_per_second"), 500);
    EXPECT_EQ(figure(costs, "cpu_ns"), 800'000);
    EXPECT_EQ(figure(costs, "toll_pct"), 25);
}

TEST(Interval, ACorrectionLargerThanTheTimeGivesZeroAndDoesNotBiasTheTotal) {
    Sample sample;
    add_process(sample, 1, "under").rows[kGetppid] = timed_calls(1000, kCrossingNs - 30);
    add_process(sample, 2, "over").rows[kGetppid] = timed_calls(1000, kCrossingNs + 40);
    const Interval interval = make_interval(sample, {});
    EXPECT_EQ(interval.processes.at(0).costs.kernel_ns(), 40'000);
    EXPECT_EQ(interval.processes.at(1).costs.kernel_ns(), 0);
    EXPECT_EQ(interval.syscalls.at(0).costs.kernel_ns(), 10'000);
}

TEST(Interval, TollStaysWithinAHundredPercentWhenCpuTimeLags) {
    Sample sample;
    add_process(sample, 1, "brief", 10).rows[kGetppid] = timed_calls(1000, kCrossingNs);
    EXPECT_EQ(make_interval(sample, {}).processes.at(0).costs.toll_pct(), 100);
}

TEST(Interval, TollIsUnknownWhenCallsWentToOverflow) {
    Sample sample;
    add_process(sample, 1, "crowded", 1'000'000).spilled = true;
    EXPECT_EQ(make_interval(sample, {}).processes.at(0).costs.toll_pct(), std::nullopt);
}

TEST(Interval, AnIdleWaitSortsBelowRealWork) {
    Sample sample;
    ProcessSample& process = add_process(sample, 1, "server");
    process.rows[kEpollWait] = timed_calls(2, 1'000'001'000, 1'000'000'000);
    process.rows[kRead] = timed_calls(100, 1000);
    EXPECT_EQ(make_interval(sample, {}).syscalls.at(0).call, kRead);
    View by_wait;
    by_wait.sort = "wait";
    EXPECT_EQ(make_interval(sample, by_wait).syscalls.at(0).call, kEpollWait);
}

TEST(Interval, RowsInAnyOrderAreSortedWhole) {
    std::array<std::uint32_t, 5> calls{1, 2, 3, 4, 5};
    do {
        Sample sample;
        for (std::uint32_t i = 0; i < calls.size(); i++)
            add_process(sample, i + 1, std::to_string(calls[i])).rows[kRead] =
                timed_calls(calls[i], 1000);
        const Interval interval = make_interval(sample, {});
        std::string order;
        for (const ProcessRow& row : interval.processes)
            order += row.comm + std::to_string(row.syscalls.at(0).costs.calls());
        ASSERT_EQ(order, "5544332211");
    } while (std::ranges::next_permutation(calls).found);
}

TEST(Interval, UntimedCallsHaveNoTimes) {
    Sample sample;
    Tally& tally = add_process(sample, 1, "app").rows[kExitGroup];
    tally.sums[SUM_COUNT] = tally.sums[SUM_UNTIMED] = 3;
    const Costs costs = make_interval(sample, {}).syscalls.at(0).costs;
    for (const char* key : {"kernel_ns", "wait_ns", "p50_ns", "max_ns", "bytes"})
        EXPECT_EQ(figure(costs, key), std::nullopt) << key;
}

TEST(Interval, ErrnosAddUpToTheErrors) {
    Costs costs;
    costs.tally.sums[SUM_ERRORS] = 6;
    costs.tally.cells = {{CELL_ERRNO, 1}, {CELL_ERRNO + ENOENT, 4}};
    const std::vector<NamedCount> errnos = costs.errnos();
    ASSERT_EQ(errnos.size(), 2U);
    EXPECT_EQ(errnos[0].name, "ENOENT");
    EXPECT_EQ(errnos[1].name, "other");
    EXPECT_EQ(errnos[1].count, 2U);
}

TEST(Interval, AFilterKeepsHiddenCallsProbeTimeOutOfCpuTime) {
    Sample sample;
    ProcessSample& process = add_process(sample, 1, "app", 1'600'000);
    for (const Call call : {kRead, kGetppid}) process.rows[call] = timed_calls(1000, 300);
    View view;
    view.filter = CallFilter({"read"});
    const Interval interval = make_interval(sample, view);
    EXPECT_EQ(interval.total.calls(), 1000U);
    EXPECT_EQ(interval.processes.at(0).costs.cpu_ns, 1'000'000);
}

}  // namespace
}  // namespace systoll
