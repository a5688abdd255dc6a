// Simulated callers, seen through windows, against their known counts.
#include "model/estimator.h"

#include <gtest/gtest.h>

#include <random>

#include "base/clock.h"
#include "model/exited.h"
#include "model/interval.h"
#include "model/pacer.h"
#include "samples.h"

namespace systoll {
namespace {

constexpr double kWindowNs = 2 * kMillisecond;
constexpr double kCycleNs = 200 * kMillisecond;
constexpr int kWindows = 20;
constexpr double kColdProbeNs = 1.06 * kProbeNs;
constexpr double kSpanNs = kWindows * kCycleNs;
constexpr Calibration kCosts{kCrossingNs, kInnerNs, kProbeNs};

class Estimates : public testing::Test {
protected:
    static ThreadRef thread(std::uint32_t pid, std::uint32_t tid = 0) {
        return {{pid, 1}, {pid + tid, 1}, "caller", "caller"};
    }

    template <typename Body>
    void windows(const Body& body) {
        for (int i = 0; i < kWindows; i++) {
            estimator_.open_window({kWindowNs, {kCycleNs, 0, 0}, kCosts, kCosts});
            body(i);
            estimator_.close_window({});
        }
    }

    void see(const ThreadRef& who, std::uint64_t calls, double cpu_ns, std::uint32_t sleeps = 0) {
        Activity seen;
        if (calls > 0) seen.rows[kGetppid] = timed_calls(calls, kCrossingNs);
        estimator_.add_thread(who, seen, {static_cast<__u64>(cpu_ns), 0, 0, 0, sleeps});
    }

    ProcessSample& used(std::uint32_t pid, double cpu_ns) {
        return add_process(estimator_.span(), pid, "caller", static_cast<std::uint64_t>(cpu_ns));
    }

    Interval settle() {
        Sample sample = estimator_.settle(kSpanNs, 0);
        sample.coverage.groups[GROUP_SYSCALLS].detached_ns = 1;
        return make_interval(sample, {});
    }

    static constexpr std::uint64_t kFlatOut = kWindowNs / (kCrossingNs + kColdProbeNs);
    static constexpr double kProbeTimeNs = kWindows * kFlatOut * kProbeNs;
    Estimator estimator_{false};
};

TEST_F(Estimates, AFlatOutCallerIsNotScaledByWallTime) {
    windows([&](int) { see(thread(7), kFlatOut, kWindowNs); });
    used(7, kSpanNs);
    const Costs total = settle().total;
    EXPECT_NEAR(total.sum(SUM_COUNT), (kSpanNs - kProbeTimeNs) / kCrossingNs, 20000);
    EXPECT_EQ(total.sum(SUM_PROBE_NS), kProbeTimeNs);
    EXPECT_TRUE(total.tally.percentile_ns(0.99));
    EXPECT_FALSE(total.tally.percentile_ns(1));
}

TEST_F(Estimates, TheLastWindowStandsForTheGapAfterIt) {
    const RowKey added = make_row_key(ROW_PAGES, PAGES_ADDED, 0);
    estimator_.open_window({kWindowNs, {kCycleNs, kCycleNs, kCycleNs}, kCosts, kCosts});
    Activity seen;
    seen.rows[added].sums[SUM_AMOUNT] = 4;
    seen.usage[USAGE_INTERRUPTS] = 2;
    estimator_.add_thread(thread(7), seen, {});
    Sample subjects;
    CacheSample& cache = subjects.cache.data.emplace();
    cache.targets[PAGES_ADDED] = 4;
    cache.host_refaulted_pages = 9;
    subjects.reclaim.data.emplace().nodes.push_back({.wakeups = 3, .evicted_pages = 6});
    estimator_.close_window(subjects);

    for (const probe_group group : {GROUP_CACHE, GROUP_TRAPS})
        estimator_.cover_last_gap(group, kCycleNs / 2);
    Sample sample = estimator_.settle(1.5 * kCycleNs, 0);
    ProcessSample& process = sample.processes.at({7, 1});
    EXPECT_EQ(process.rows[added].sums[SUM_AMOUNT], 600);
    EXPECT_EQ(process.usage[USAGE_INTERRUPTS], 300);
    EXPECT_EQ(sample.cache->targets[PAGES_ADDED], 600);
    EXPECT_EQ(sample.reclaim->nodes.at(0).evicted_pages, 900);
    // These were exact.
    EXPECT_EQ(sample.cache->host_refaulted_pages, 9);
    EXPECT_EQ(sample.reclaim->nodes.at(0).wakeups, 3);
}

TEST_F(Estimates, AComputingThreadDoesNotDiluteItsFlatOutSibling) {
    windows([&](int) {
        see(thread(7), kFlatOut, kWindowNs);
        see(thread(7, 1), 0, kWindowNs);
    });
    used(7, 2 * kSpanNs);
    EXPECT_NEAR(settle().total.sum(SUM_COUNT) / (kSpanNs / kCrossingNs), 1, 0.01);
}

TEST_F(Estimates, APacedCallerIsRightEvenIfTheProbesCostMoreThanCalibrated) {
    windows([&](int) { see(thread(7), 200, 200 * (kCrossingNs + 1.1 * kColdProbeNs), 2); });
    const double truth = 200 * kSpanNs / kWindowNs;
    used(7, truth * kCrossingNs);
    EXPECT_NEAR(settle().total.sum(SUM_COUNT) / truth, 1, 0.01);
}

TEST_F(Estimates, ABurstyCallerNeedsOnlyAFewHits) {
    windows([&](int i) {
        if (i % 7 == 0) see(thread(7), kFlatOut, kWindowNs);
    });
    used(7, kSpanNs / 4);
    EXPECT_NEAR(settle().total.sum(SUM_COUNT) / (kSpanNs / 4 / kCrossingNs), 1, 0.01);
}

TEST_F(Estimates, ShortLivedProcessesArePooledByName) {
    windows(
        [&](int i) { see(thread(100 + i), 10, 10 * (kCrossingNs + kColdProbeNs) + 50'000, 1); });
    for (std::uint32_t pid = 100; pid < 1100; pid++)
        used(pid, 10 * kCrossingNs + 50'000).exited = true;
    const Interval interval = settle();
    ASSERT_EQ(interval.processes.size(), 1);
    EXPECT_TRUE(interval.processes[0].id.is_exited_group());
    EXPECT_NEAR(interval.total.sum(SUM_COUNT), 10'000, 200);
}

TEST_F(Estimates, AProcessThatEveryWindowMissedDoesNotPassForExact) {
    windows([](int) {});
    used(7, 3e8);
    Sample sample;
    add_process(sample, 7, "caller", 1e8).rows[kGetppid] = timed_calls(1000, kCrossingNs);
    sample.extend(estimator_.settle(kSpanNs, 0));
    sample.coverage.groups[GROUP_SYSCALLS].detached_ns = 1;
    const Costs costs = make_interval(sample, {}).processes.at(0).costs;
    EXPECT_EQ(costs.error_pct(), 300);
    EXPECT_FALSE(costs.toll_pct());
}

TEST_F(Estimates, ErrorBarsCoverAnErraticCaller) {
    std::mt19937 random(1);
    int covered = 0;
    for (int run = 0; run < 200; run++) {
        windows([&](int) {
            see(thread(7), std::uniform_int_distribution(0, 100)(random), kWindowNs / 10, 1);
        });
        used(7, kSpanNs / 10 - 50 * kProbeNs * kSpanNs / kWindowNs);
        const Tally tally = settle().total.tally;
        covered +=
            std::abs(real(tally.sums[SUM_COUNT]) - 50 * kSpanNs / kWindowNs) <= tally.error.size()
                ? 1
                : 0;
    }
    EXPECT_GE(covered, 185);
}

TEST_F(Estimates, BlockedTimeIsSharedOutByTheSamples) {
    windows([](int) {});
    estimator_.add_sleep(thread(7), 1e9, kEpollWait, 3e8);
    estimator_.add_sleep(thread(7), 1e9, CALL_OUTSIDE, 1e8);
    const Interval interval = settle();
    ASSERT_EQ(interval.syscalls.size(), 1);
    EXPECT_EQ(interval.syscalls[0].costs.sum(SUM_BLOCKED_NS), 1.5e9);
    EXPECT_FALSE(interval.syscalls[0].costs.tally.percentile_ns(0.5));
}

TEST(Pacer, KeepsAnyLoadWithinTheBudgetAndNoticesItsEnd) {
    for (const double share : {0.012, 0.05, 0.6}) {
        Pacer pacer(0.01, 1);
        pacer.start(0);
        std::uint64_t time_ns = 0;
        double spent_ns = 0;
        const auto cycle = [&](double load) {
            time_ns += pacer.draw_gap_ns() + pacer.length_ns();
            const std::uint64_t probe_ns = scaled(pacer.length_ns(), load);
            spent_ns += real(probe_ns + kMillisecond);
            pacer.note({time_ns, pacer.length_ns(), probe_ns, kMillisecond});
        };
        for (int i = 0; i < 500; i++) {
            cycle(share);
            ASSERT_FALSE(pacer.can_stay_attached());
        }
        EXPECT_NEAR(spent_ns / real(time_ns), 0.009, 0.001) << share;
        const std::uint64_t fell_ns = time_ns;
        while (!pacer.can_stay_attached() && time_ns < fell_ns + 4 * kSecond) cycle(0.001);
        EXPECT_TRUE(pacer.can_stay_attached()) << share;
    }
}

TEST(Pacer, ALargeBudgetStaysAttachedForALargerLoad) {
    Pacer pacer(0.05, 1);
    pacer.start(0);
    for (std::uint64_t time_ns = 0; time_ns < 4 * kSecond;
         time_ns += pacer.draw_gap_ns() + pacer.length_ns())
        pacer.note({time_ns, pacer.length_ns(), scaled(pacer.length_ns(), 0.02), kMillisecond});
    EXPECT_TRUE(pacer.can_stay_attached());
}

TEST(Exited, ASampleStaysSmallHoweverManyNamesComeAndGo) {
    Sample total;
    for (std::uint32_t pid = 1; pid <= 5000;) {
        Sample next;
        for (int i = 0; i < 500; i++, pid++) {
            ProcessSample& process =
                add_process(next, pid, "job" + std::to_string(pid), pid == 3 ? kSecond : 1);
            process.exited = true;
            process.rows[kRead] = timed_calls(2, 300);
        }
        total.extend(next);
    }
    EXPECT_LT(total.processes.size(), 1100 + 2 * kExitedKept);
    EXPECT_TRUE(total.processes.contains({3, 1}));
    EXPECT_EQ(make_interval(total, {}).total.calls(), 10'000);
}

TEST(Exited, ANamesRowKeepsOnlyItsHeaviestThreads) {
    Sample sample;
    for (std::uint32_t pid = 1; pid <= 2 * kExitedKept + 100; pid++) {
        ProcessSample& process = add_process(sample, pid, "job", pid);
        process.exited = true;
        process.rows[kRead] = timed_calls(2, 300);
        process.threads[{pid, 1}] = static_cast<const Activity&>(process);
    }
    fold_exited(sample);
    const auto& threads = sample.processes.at(TaskId::exited("job")).threads;
    EXPECT_EQ(threads.size(), kExitedKept + 1);
    EXPECT_TRUE(threads.contains({kExitedKept + 100, 1}));
    EXPECT_EQ(threads.at(TaskId::exited("job")).usage[USAGE_CPU_NS], 100 * 101 / 2);
}

}  // namespace
}  // namespace systoll
