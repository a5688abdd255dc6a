// The comparison's verdicts, on seeded simulations.
#include "compare/comparison.h"
#include "base/student.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "compare/comparison_text.h"
#include "compare/statistics.h"

namespace systoll {
namespace {

struct Design {
    int boots = 1;
    int runs = 5;  // in each boot
    double shift = 0;
    double boot_spread = 0;
};

class Simulation : public testing::Test {
protected:
    // Noise is skewed, as run times are: a floor and a long tail.
    Side side(const std::string& boot_name, const Design& design) {
        Side side;
        for (int boot = 0; boot < design.boots; boot++) {
            const double level =
                1e6 * (1 + design.shift + design.boot_spread * std::normal_distribution()(random_));
            for (int run = 0; run < design.runs; run++) {
                RunSummary& summary = side.runs.emplace_back();
                summary.host.boot_id = boot_name + std::to_string(boot);
                for (const char* name : {"a", "b", "c", "d"})
                    summary.values[{Metric::kWallTime, name}] =
                        level * (1 + 0.002 * std::lognormal_distribution(0.0, 0.8)(random_));
            }
        }
        return side;
    }

    // Sides of one boot each share it.
    double share_called_different(const Design& a, const Design& b, int trials) {
        int different = 0;
        for (int trial = 0; trial < trials; trial++) {
            // So large a difference to detect costs no time to work out.
            different += compare({side("a", a), side(b.boots > 1 ? "b" : "a", b)}, 100).verdict ==
                                 Verdict::kDifferent
                             ? 1
                             : 0;
        }
        return static_cast<double>(different) / trials;
    }

    std::mt19937_64 random_{1};
};

TEST(Statistics, StudentsTMatchesThePublishedTable) {
    EXPECT_NEAR(t_critical(0.05, 1), 12.706, 0.001);
    EXPECT_NEAR(t_critical(0.05, 4), 2.776, 0.001);
    EXPECT_NEAR(t_critical(0.001, 10), 4.587, 0.001);
    EXPECT_NEAR(t_two_sided_p(1.96, 1e6), 0.05, 0.0001);
}

// 5% of 400 trials has a standard error of 1.1%.
TEST_F(Simulation, IdenticalSidesAreRarelyCalledDifferent) {
    EXPECT_LE(share_called_different({}, {}, 400), 0.07);
    EXPECT_LE(share_called_different({.runs = 3}, {.runs = 12}, 400), 0.07);
}

TEST_F(Simulation, VariationBetweenBootsIsNotCalledReal) {
    const Design boots{.boots = 4, .runs = 4, .boot_spread = 0.01};
    EXPECT_LE(share_called_different(boots, boots, 400), 0.07);
    const Comparison one_each =
        compare({side("a", {.runs = 30}), side("b", {.runs = 30, .shift = 0.01})}, 1);
    EXPECT_EQ(one_each.verdict, Verdict::kTooFewRuns);
    EXPECT_NEAR(one_each.rows[0].speed, 0.99, 0.002);
    EXPECT_FALSE(one_each.rows[0].low);
}

TEST_F(Simulation, TheBootsThatItAsksForAreEnough) {
    const Design pilot{.boots = 12, .runs = 1, .boot_spread = 0.01};
    const ComparedRow row = compare({side("a", pilot), side("b", pilot)}, 1).rows[0];
    EXPECT_GT(row.detectable_pct, 1);
    Design enough = pilot;
    enough.boots += static_cast<int>(row.more_needed.value());
    Design slower = enough;
    slower.shift = 0.01;
    EXPECT_GT(share_called_different(enough, slower, 50), 0.55);
}

TEST_F(Simulation, ACountThatNeverVariesDiffersUnlessItIsTiny) {
    const auto verdict_on = [&](double a, double b) {
        std::array sides{side("a", {.runs = 3}), side("a", {.runs = 3})};
        for (RunSummary& run : sides[0].runs) run.values[{Metric::kCalls, "read"}] = a;
        for (RunSummary& run : sides[1].runs) run.values[{Metric::kCalls, "read"}] = b;
        const Comparison comparison = compare(sides, 1);
        return std::pair(comparison.rows.back().verdict, comparison.regressions(10).size());
    };
    EXPECT_EQ(verdict_on(1000, 2000), std::pair(Verdict::kDifferent, 1UL));
    EXPECT_EQ(verdict_on(1000, 1050), std::pair(Verdict::kDifferent, 0UL));
    EXPECT_EQ(verdict_on(0, 1000), std::pair(Verdict::kDifferent, 1UL));
    EXPECT_EQ(verdict_on(1, 2), std::pair(Verdict::kNoEvidence, 0UL));
}

Comparison of_counts(const std::vector<double>& a, const std::vector<double>& b) {
    std::array<Side, 2> sides;
    for (const double count : a)
        sides[0].runs.emplace_back().values[{Metric::kCalls, "brk"}] = count;
    for (const double count : b)
        sides[1].runs.emplace_back().values[{Metric::kCalls, "brk"}] = count;
    return compare(sides, 1);
}

TEST(SmallCounts, SpeedIsAOverBAndItsIntervalAgreesWithTheVerdict) {
    std::mt19937_64 random(3);
    const auto counts = [&] {
        std::poisson_distribution<int> count(std::exp2(static_cast<double>(random() % 8) - 2));
        std::vector<double> runs{1};
        while (runs.size() < 5) runs.push_back(count(random));
        return runs;
    };
    int intervals = 0;
    for (int trial = 0; trial < 100; trial++) {
        const std::vector<double> a = counts();
        const ComparedRow row = of_counts(a, counts()).rows.at(0);
        ASSERT_DOUBLE_EQ(row.speed, row.a / row.b);
        if (!row.low) continue;
        intervals++;
        EXPECT_TRUE(row.low < row.speed && row.speed < row.high);
        EXPECT_EQ(row.low > 1 || row.high < 1, row.verdict == Verdict::kDifferent);
    }
    EXPECT_GT(intervals, 50);
}

TEST(SmallCounts, AVastChangeIsGivenAsItsTwoFigures) {
    const Comparison comparison = of_counts({3, 3, 3, 3}, {11293, 11293, 11293, 11293});
    EXPECT_THAT(comparison_text(comparison, {200}),
                testing::HasSubstr("In B: brk calls from 3 to 11293."));
    EXPECT_EQ(comparison_cells(comparison, comparison.rows.at(0)).at(3), "<0.01");
}

// Each unit lands in one of a few states, as a count does that depends on where memory lies.
struct States {
    std::vector<double> values;
    double noise = 0;
    int rows = 1;  // each with a state of its own
};

class Luck : public Simulation {
protected:
    Side side_in(const States& states, int units, bool by_boot, const std::string& name) {
        Side side;
        for (int unit = 0; unit < units; unit++) {
            RunSummary& run = side.runs.emplace_back();
            if (by_boot) run.host.boot_id = name + std::to_string(unit);
            for (int row = 0; row < states.rows; row++)
                run.values[{Metric::kCalls, std::to_string(row)}] =
                    states.values[random_() % states.values.size()] * noise(states.noise);
        }
        return side;
    }

    double share_of_false_verdicts(const States& states, int units, bool by_boot) {
        constexpr int kTrials = 400;
        int different = 0;
        for (int trial = 0; trial < kTrials; trial++) {
            const Comparison comparison = compare(
                {side_in(states, units, by_boot, "a"), side_in(states, units, by_boot, "b")}, 1e6);
            if (comparison.verdict == Verdict::kDifferent) different++;
        }
        return static_cast<double>(different) / kTrials;
    }

    double noise(double spread) { return std::exp(spread * std::normal_distribution()(random_)); }

    // A side with these counts, a row of them for each name, and a boot for each column.
    static Side boots_with(const std::string& name,
                           const std::map<std::string, std::vector<double>>& rows) {
        Side side{name, std::vector<RunSummary>(rows.begin()->second.size())};
        for (std::size_t boot = 0; boot < side.runs.size(); boot++) {
            side.runs[boot].host.boot_id = name + std::to_string(boot);
            for (const auto& [row, values] : rows)
                side.runs[boot].values[{Metric::kHypercalls, row}] = values[boot];
        }
        return side;
    }
};

TEST_F(Luck, TwoBootsASideThatAgreeGiveNoVerdict) {
    const Comparison comparison = compare({boots_with("a", {{"mprotect", {16.85, 16.85}}}),
                                           boots_with("b", {{"mprotect", {17.34, 17.34}}})},
                                          1);
    EXPECT_EQ(comparison.verdict, Verdict::kTooFewRuns);
    EXPECT_NEAR(comparison.rows[0].speed, 0.972, 0.001);
    EXPECT_FALSE(comparison.rows[0].low);
    EXPECT_FALSE(comparison.rows[0].detectable_pct);
}

TEST_F(Luck, AJumpThatAnotherRowMakesWithinTheSidesIsNotSettled) {
    const Comparison comparison =
        compare({boots_with("a", {{"mremap", {19, 19, 19, 19}}, {"munmap", {3, 16, 3, 16}}}),
                 boots_with("b", {{"mremap", {25, 25, 25, 25}}, {"munmap", {16, 16, 3, 3}}})},
                1);
    EXPECT_EQ(comparison.verdict, Verdict::kNoEvidence);
    EXPECT_EQ(comparison.rows[0].verdict, Verdict::kTooFewRuns);
    EXPECT_NEAR(comparison.rows[0].p.value(), 2.0 / 35, 1e-9);
    EXPECT_FALSE(comparison.rows[0].low);
    EXPECT_THAT(comparison_text(comparison, {200}),
                testing::HasSubstr("Not settled: hypercalls/mremap +31.6%."));
}

TEST_F(Luck, CountsWithAFewStatesAreRarelyCalledDifferent) {
    for (const int units : {2, 3, 4, 5}) {
        SCOPED_TRACE(units);
        EXPECT_LE(share_of_false_verdicts({{3370, 3468}}, units, true), 0.07);
        EXPECT_LE(share_of_false_verdicts({{3370, 3468}, 0.001}, units, false), 0.07);
        EXPECT_LE(share_of_false_verdicts({{600, 1900, 3200}, 0.001}, units, true), 0.07);
    }
}

TEST_F(Luck, ManyRowsWithStatesAreRarelyCalledDifferent) {
    for (const int units : {2, 4})
        EXPECT_LE(share_of_false_verdicts({{600, 3200}, 0.001, 20}, units, true), 0.07) << units;
}

TEST_F(Luck, LargeAndExactDifferencesAreFoundBesideRowsWithStates) {
    for (const int units : {4, 5, 10}) {
        for (int trial = 0; trial < 10; trial++) {
            std::array sides{side_in({{3370, 3468}, 0, 3}, units, true, "a"),
                             side_in({{3370, 3468}, 0, 3}, units, true, "b")};
            for (const std::size_t i : {0UL, 1UL}) {
                for (RunSummary& run : sides.at(i).runs) {
                    run.values[{Metric::kWallTime, ""}] = (i == 0 ? 1e6 : 3e6) * noise(0.1);
                    run.values[{Metric::kInstructions, ""}] = i == 0 ? 1e6 : 1.01e6;
                }
            }
            const Comparison comparison = compare(sides, 1e6);
            EXPECT_EQ(comparison.rows[0].verdict, Verdict::kDifferent) << units;
            EXPECT_EQ(comparison.rows[1].verdict, Verdict::kDifferent) << units;
        }
    }
}

}  // namespace
}  // namespace systoll
