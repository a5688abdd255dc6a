#include "budget/pacer.h"

#include <gtest/gtest.h>

#include "base/clock.h"
#include "core/tally.h"

namespace systoll {
namespace {

TEST(Pacer, KeepsAnyLoadWithinTheBudgetAndNoticesItsEnd) {
    for (const double share : {0.012, 0.05, 0.6}) {
        Pacer pacer(0.01, 1);
        pacer.start(0, 0.25);
        std::uint64_t time_ns = 0;
        double spent_ns = 0;
        const auto cycle = [&](double load) {
            time_ns += pacer.draw_gap_ns() + pacer.length_ns();
            const std::uint64_t probe_ns = scaled(pacer.length_ns(), load);
            spent_ns += real(probe_ns + kMillisecond);
            pacer.note({time_ns, pacer.length_ns(), probe_ns, kMillisecond, 0, 0,
                        probe_ns + kMillisecond});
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

TEST(Pacer, WhatIsSpentOutsideTheWindowsIsPaidForToo) {
    Pacer pacer(0.01, 1);
    pacer.start(0, 0.25);
    std::uint64_t time_ns = 0;
    double spent_ns = 0;
    for (int i = 0; i < 500; i++) {
        const std::uint64_t gap_ns = pacer.draw_gap_ns();
        time_ns += gap_ns + pacer.length_ns();
        const std::uint64_t probe_ns = pacer.length_ns() / 2;
        const std::uint64_t burst_ns = i % 20 == 0 ? 10 * kMillisecond : 0;
        const std::uint64_t all_ns = probe_ns + kMillisecond + scaled(gap_ns, 0.005) + burst_ns;
        spent_ns += real(all_ns);
        pacer.note({time_ns, pacer.length_ns(), probe_ns, kMillisecond, 0, 0.005, all_ns});
    }
    EXPECT_NEAR(spent_ns / real(time_ns), 0.009, 0.001);
}

TEST(Pacer, ADearGapPutsOffTheNextWindowButNotForEver) {
    Pacer pacer(0.01, 1);
    pacer.start(0, 0.25);
    pacer.note({kSecond, kMillisecond, kMillisecond, kMillisecond, 0, 0, 2 * kMillisecond});
    EXPECT_FALSE(pacer.is_overdrawn(1300 * kMillisecond, kMillisecond));
    EXPECT_TRUE(pacer.is_overdrawn(1300 * kMillisecond, 10 * kMillisecond));
    EXPECT_FALSE(pacer.is_overdrawn(5 * kSecond, 100 * kMillisecond));
}

TEST(Pacer, AGapDoesNotPayForProbesThatHaveSinceBeenDropped) {
    Pacer pacer(0.01, 1);
    pacer.start(0, 0.25);
    pacer.note({100 * kMillisecond, kMillisecond, 3 * kMillisecond, 2 * kMillisecond, 0, 0.08,
                15 * kMillisecond});
    EXPECT_GT(pacer.draw_gap_ns(), 2 * kSecond);
    pacer.note_drop();
    EXPECT_LT(pacer.draw_gap_ns(), kSecond);
    // What they did cost is still owed.
    EXPECT_TRUE(pacer.is_overdrawn(600 * kMillisecond, 0));
    EXPECT_FALSE(pacer.is_overdrawn(1500 * kMillisecond, 0));
}

TEST(Pacer, ALargeBudgetStaysAttachedForALargerLoad) {
    Pacer pacer(0.05, 1);
    pacer.start(0, 0.25);
    for (std::uint64_t time_ns = 0; time_ns < 4 * kSecond;
         time_ns += pacer.draw_gap_ns() + pacer.length_ns())
        pacer.note({time_ns, pacer.length_ns(), scaled(pacer.length_ns(), 0.02), kMillisecond});
    EXPECT_TRUE(pacer.can_stay_attached());
}

}  // namespace
}  // namespace systoll
