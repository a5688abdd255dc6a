// Simulated programs, seen through windows, against their known counts.
#include "budget/estimator.h"

#include <gtest/gtest.h>

#include <random>

#include "base/clock.h"
#include "budget/ratio.h"
#include "core/interval.h"
#include "samples.h"
#include "time_abi.h"

namespace systoll {
namespace {

constexpr Call kGetuid = 102;
constexpr Call kLseek = 8;
constexpr Call kAccept4 = 288;
constexpr Call kClone = 56;
constexpr std::uint64_t kWindowNs = kMillisecond;
constexpr std::uint64_t kCycleNs = 250 * kMillisecond;
constexpr std::size_t kWindows = 20;
constexpr double kSpanNs = kWindows * kCycleNs;
constexpr double kTickNs = 4 * kMillisecond;

class Estimates : public testing::Test {
protected:
    Estimates() { reset(); }

    void reset() {
        span_ = {};
        span_.counts_io = true;
        span_.calibration.crossing_ns = kCrossingNs;
        span_.calibration.tick_share = 1;
        span_.coverage.groups[GROUP_SYSCALLS].detached_ns = 1;
        windows_.assign(kWindows, {});
        for (Window& window : windows_) {
            window.seen.duration_ns = kWindowNs;
            window.seen.coverage.groups[GROUP_SYSCALLS].detached_ns = kCycleNs - kWindowNs;
            window.seen.calibration.tick_share = 1;
        }
    }

    static Activity& thread_in(Sample& stretch, std::uint32_t pid) {
        ProcessSample& process = stretch.processes[{pid, 1}];
        process.comm = "caller";
        return process.threads[{pid, 1}];
    }

    // A program that takes `own_ns` for each call, and pays `excess` more than the calibrated
    // probes. Returns the CPU time that they took.
    static double run_through(Window& window, double own_ns, double excess = 0,
                              Call call = kGetppid) {
        const std::uint64_t timed = scaled(kWindowNs, 1 / (own_ns + (1 + excess) * kProbeNs));
        Activity& within = thread_in(window.seen, 7);
        within.rows[call] = timed_calls(timed, kCrossingNs + scaled(kInnerNs, excess));
        within.usage[USAGE_CPU_NS] = kWindowNs;
        return (1 + excess) * real(timed * kProbeNs);
    }

    auto& measured(Call call) {
        ProcessSample& process = span_.processes.at({7, 1});
        process.rows[call];
        return process.rows[make_row_key(ROW_TIME, 0, call)].sums;
    }

    Usage& used(std::uint32_t pid, double cpu_ns) {
        return add_process(span_, pid, "caller", scaled(1, cpu_ns)).usage;
    }

    Interval estimate() {
        Sample span = span_;
        estimate_calls(span, {windows_, 0, kTickNs}, false);
        correct_calls(span, kTickNs);
        return make_interval(span, {});
    }

    static const Costs& row_of(const Interval& interval, Call call) {
        const auto row = std::ranges::find(interval.syscalls, call, &SyscallRow::call);
        if (row == interval.syscalls.end()) throw std::runtime_error("no such row");
        return row->costs;
    }

    static bool holds(const Costs& costs, double truth) {
        const Range range = costs.call_range().value();
        return range.low <= truth && truth <= range.high;
    }

    Sample span_;
    std::vector<Window> windows_;
};

TEST_F(Estimates, NullCallsShowWhatTheProbesCostAProgramHoweverMuchItComputes) {
    for (const double own_ns : {200.0, 500.0, 3000.0}) {
        for (const double excess : {0.0, 0.4}) {
            reset();
            double probe_ns = 0;
            for (Window& window : windows_) probe_ns += run_through(window, own_ns, excess);
            used(7, kSpanNs);
            const double truth = (kSpanNs - probe_ns) / own_ns;
            const Costs costs = estimate().total;
            EXPECT_NEAR(costs.sum(SUM_COUNT) / truth, 1, 0.01) << own_ns << ' ' << excess;
            EXPECT_LT(costs.kernel_ns(), 0.01 * kSpanNs);
        }
    }
}

// A server's first client comes and goes while the trace is exact. Its next one stays, and the one
// window so far has caught only a moment of that.
TEST_F(Estimates, AnExitSaysNothingOfAProcessThatLivesOn) {
    windows_.resize(2);
    windows_[0].seen.coverage = {};
    windows_[0].seen.duration_ns = 20 * kMillisecond;
    Activity& first = thread_in(windows_[0].seen, 6);
    first.usage[USAGE_CPU_NS] = kMillisecond;
    first.usage[USAGE_EXITS] = 1;
    Activity& early = thread_in(windows_[0].seen, 7);
    early.rows[kLseek] = timed_calls(1000, 1000);
    early.usage[USAGE_CPU_NS] = 19 * kMillisecond;
    Activity& glimpse = thread_in(windows_[1].seen, 7);
    glimpse.rows[kGetuid] = timed_calls(1, 1000);
    glimpse.usage[USAGE_CPU_NS] = 20 * kMicrosecond;
    used(7, kSecond);
    Sample span = span_;
    estimate_calls(span, {windows_, 1, kTickNs}, false);
    EXPECT_NEAR(row_of(make_interval(span, {}), kLseek).sum(SUM_COUNT), 50'000, 15'000);
}

// The excess also passes for time in the calls, so the ticks agree with the wrong figure.
TEST_F(Estimates, AnExcessThatNothingShowsIsInTheBar) {
    for (const double own_ns : {200.0, 600.0}) {
        reset();
        for (Window& window : windows_) run_through(window, own_ns, 0.3, kLseek);
        Usage& usage = used(7, kSpanNs);
        EXPECT_TRUE(holds(estimate().total, kSpanNs / own_ns)) << own_ns;
        usage[USAGE_TICKS] = scaled(1, kSpanNs / kTickNs);
        usage[USAGE_TICKS_IN_CALLS] = scaled(usage[USAGE_TICKS], kCrossingNs / own_ns);
        EXPECT_TRUE(holds(estimate().total, kSpanNs / own_ns)) << own_ns;
    }
}

TEST_F(Estimates, ACounterThatKeepsStepOnlyInTheWindowsIsPassedOver) {
    for (Window& window : windows_) {
        run_through(window, 200);
        thread_in(window.seen, 7).usage[USAGE_INVOLUNTARY_SWITCHES] = 5;
    }
    used(7, kSpanNs)[USAGE_INVOLUNTARY_SWITCHES] = 300;
    EXPECT_NEAR(estimate().total.sum(SUM_COUNT) / (kSpanNs / 200), 1, 0.01);
}

TEST_F(Estimates, TicksFindALongCallThatEveryWindowMissedUnlessTheyKeepStep) {
    for (Window& window : windows_) run_through(window, 2000);
    Usage& usage = used(7, kSpanNs);
    usage[USAGE_TICKS] = scaled(1, kSpanNs / kTickNs);
    usage[USAGE_TICKS_IN_CALLS] = measured(kRead)[TIME_TICKS] = usage[USAGE_TICKS] / 5;
    EXPECT_NEAR(*row_of(estimate(), kRead).kernel_ns() / kSpanNs, 0.2, 0.005);
    usage[USAGE_TICKS] *= 2;
    EXPECT_THROW(row_of(estimate(), kRead), std::runtime_error);
}

TEST_F(Estimates, ForksAndConnectionsAreTheKernelsCount) {
    for (Window& window : windows_) run_through(window, 2000);
    for (const Call call : {kClone, kAccept4})
        thread_in(windows_[3].seen, 7).rows[call] = timed_calls(1, 9000);
    used(7, kSpanNs);
    measured(kClone)[TIME_CALLS] = 70;
    measured(kAccept4)[TIME_CALLS] = 400;
    const Interval interval = estimate();
    EXPECT_EQ(row_of(interval, kClone).calls(), 70);
    EXPECT_EQ(row_of(interval, kAccept4).calls(), 400);
}

TEST_F(Estimates, ReadsAreTheKernelsCountAndOtherCallsGoByThem) {
    for (Window& window : windows_) {
        Activity& seen = thread_in(window.seen, 7);
        seen.rows[kRead] = timed_calls(100, 900);
        seen.rows[kRead].sums[SUM_AMOUNT] = seen.usage[USAGE_READ_BYTES] = 6400;
        seen.rows[kEpollWait] = timed_calls(25, 900);
        seen.usage[USAGE_READS] = 100;
        seen.usage[USAGE_CPU_NS] = kWindowNs;
    }
    Usage& usage = used(7, kSpanNs);
    usage[USAGE_READS] = 1'234'568;
    usage[USAGE_READ_BYTES] = 99'999'999;
    const Interval interval = estimate();
    EXPECT_EQ(row_of(interval, kRead).calls(), 1'234'568);
    EXPECT_EQ(row_of(interval, kRead).bytes, 99'999'999);
    EXPECT_EQ(row_of(interval, kEpollWait).calls(), 1'234'568 / 4);
}

// Each request takes one call, and ends in a sleep or a preemption. The probes cost 2.5 times
// their calibration.
TEST_F(Estimates, ColdProbesAreInTheBarAndDoNotMisleadWhereSwitchesPaceTheCalls) {
    constexpr std::uint64_t kRequests = 100;
    constexpr double kOwnNs = 30 * kProbeNs;
    const std::uint64_t truth = scaled(1, kSpanNs / kOwnNs);
    for (const bool switches : {false, true}) {
        reset();
        for (std::size_t i = 0; i < kWindows; i++) {
            Activity& seen = thread_in(windows_[i].seen, 7);
            seen.rows[kLseek] = timed_calls(kRequests, kCrossingNs);
            seen.usage[USAGE_CPU_NS] = scaled(kRequests, kOwnNs + 2.5 * kProbeNs);
            if (!switches) continue;
            seen.usage[USAGE_VOLUNTARY_SWITCHES] = i % 2 * kRequests;
            seen.usage[USAGE_INVOLUNTARY_SWITCHES] = kRequests - i % 2 * kRequests;
        }
        Usage& usage = used(7, kSpanNs);
        usage[USAGE_VOLUNTARY_SWITCHES] = switches ? truth / 4 : 0;
        usage[USAGE_INVOLUNTARY_SWITCHES] = switches ? truth - truth / 4 : 0;
        const Costs costs = estimate().total;
        EXPECT_TRUE(holds(costs, real(truth))) << switches;
        if (switches) EXPECT_NEAR(costs.sum(SUM_COUNT) / real(truth), 1, 0.001);
    }
}

TEST_F(Estimates, ABurstOfReadsBetweenWindowsStillGetsItsRow) {
    used(7, 3e7)[USAGE_READS] = 50'000;
    const Interval interval = estimate();
    EXPECT_EQ(row_of(interval, kRead).calls(), 50'000);
    EXPECT_EQ(row_of(interval, kRead).tally.seen(), 0);
    EXPECT_FALSE(row_of(interval, kRead).tally.percentile_ns(0.5));
}

TEST_F(Estimates, AProcessThatEveryWindowMissedDoesNotPassForExact) {
    used(7, 3e8);
    const Costs costs = estimate().processes.at(0).costs;
    EXPECT_TRUE(holds(costs, 3e8 / kCrossingNs));
    EXPECT_FALSE(costs.toll_pct());
}

TEST_F(Estimates, ACallSeenOnceHasAWideAndLopsidedBar) {
    for (Window& window : windows_) run_through(window, 200);
    thread_in(windows_[3].seen, 7).rows[kGetuid] = timed_calls(1, kCrossingNs);
    used(7, kSpanNs);
    const Interval interval = estimate();
    const Costs& rare = row_of(interval, kGetuid);
    // The exact bounds of a Poisson mean, after one event, are 0.025 and 5.57.
    EXPECT_TRUE(holds(rare, rare.sum(SUM_COUNT) / 5));
    EXPECT_TRUE(holds(rare, rare.sum(SUM_COUNT) * 5.57));
    EXPECT_GE(rare.call_range().value().low, 1);
    EXPECT_TRUE(rare.rests_on_few_calls());
    EXPECT_FALSE(row_of(interval, kGetppid).rests_on_few_calls());
}

TEST_F(Estimates, TicksFindTheShareOfAPhaseThatFewWindowsHit) {
    for (Window& window : windows_) thread_in(window.seen, 7).usage[USAGE_CPU_NS] = kWindowNs;
    run_through(windows_[5], 200);
    Usage& usage = used(7, kSpanNs);
    usage[USAGE_TICKS] = scaled(1, kSpanNs / kTickNs);
    usage[USAGE_TICKS_IN_CALLS] = usage[USAGE_TICKS] / 5;
    thread_in(windows_[11].seen, 7).rows[kGetppid] = timed_calls(300, kCrossingNs);
    EXPECT_NEAR(estimate().total.sum(SUM_COUNT) / (kSpanNs / 5 / 200), 1, 0.02);
}

TEST_F(Estimates, ShortLivedProcessesArePooledByName) {
    for (std::uint32_t pid = 1; pid <= 500; pid++) {
        used(pid, 1e5 + pid * 100)[USAGE_EXITS] = 1;
        span_.processes[{pid, 1}].exited = true;
        span_.processes[{pid, 1}].exits = 1;
        if (pid % 5 != 0) continue;
        Activity& seen = thread_in(windows_.at((pid - 1) / 25).seen, pid);
        seen.rows[kGetppid] = timed_calls(20, kCrossingNs);
        seen.usage[USAGE_CPU_NS] = 50'000 + pid / 25 % 4 * 30'000;
        seen.usage[USAGE_EXITS] = 1;
    }
    const Interval interval = estimate();
    ASSERT_EQ(interval.processes.size(), 1);
    EXPECT_EQ(interval.processes[0].exits, 500);
    EXPECT_EQ(interval.total.calls(), 500 * 20);
}

TEST_F(Estimates, BarsHoldTheTruthOfAnErraticProgram) {
    std::mt19937 random(1);
    int held = 0;
    for (int run = 0; run < 200; run++) {
        reset();
        std::uniform_real_distribution own_ns(400.0, 1600.0);
        for (Window& window : windows_) run_through(window, own_ns(random));
        used(7, kSpanNs);
        held += holds(estimate().total, kSpanNs * std::log(1600.0 / 400) / 1200) ? 1 : 0;
    }
    EXPECT_GE(held, 186);
    EXPECT_LT(estimate().total.error_pct(), 40);
}

TEST_F(Estimates, ACallThatOnlySleptIsCountedByItsSleeps) {
    used(7, 1e6);
    measured(kEpollWait)[TIME_SLEEPS] = 5;
    const Interval interval = estimate();
    const Costs& waits = row_of(interval, kEpollWait);
    EXPECT_EQ(waits.calls(), 5);
    EXPECT_EQ(waits.sum(SUM_CROSSING_NS), 5 * kCrossingNs);
    EXPECT_FALSE(waits.tally.percentile_ns(0.5));
}

TEST(EarlierWindows, AForkStormIsThinnedAndCostsNoOtherProgramItsWindows) {
    std::vector<Window> windows(kWindowsKept + 10);
    std::uint32_t pid = 100;
    for (Window& window : windows) {
        add_process(window.seen, 7, "storm", 1);
        add_process(window.seen, pid++, "seldom", 1).exited = true;
        for (int i = 0; i < 100; i++) add_process(window.seen, pid++, "storm", 1).exited = true;
    }
    thin_earlier(windows);
    ASSERT_EQ(windows.size(), kWindowsKept);
    for (std::size_t age = 0; age < windows.size(); age++) {
        EXPECT_EQ(windows.rbegin()[static_cast<std::ptrdiff_t>(age)].seen.processes.size(),
                  age < kFewestWindowsOfDead ? 102 : 2);
    }
}

// The mean of two values has a standard error of half their difference, and t is 12.71.
TEST(Ratio, TwoWindowsGiveStudentsWideBar) {
    const std::array counts{99.0, 101.0};
    const std::array scales{1.0, 1.0};
    EXPECT_NEAR(ratio_of(counts, scales).error, 0.1271, 0.0001);
}

}  // namespace
}  // namespace systoll
