// The statistics of a trial, on simulated programs.
#include "trial/effect.h"

#include <random>

namespace systoll {
namespace {

// Its speed drifts and jumps about. `carried` is the share of the delay's effect that comes a turn
// late.
std::vector<Round> simulate(std::mt19937_64& random, double slowdown, double carried = 0,
                            int count = 100) {
    std::vector<Round> rounds(count, Round(2));
    std::normal_distribution noise(0.0, 0.05);
    const double lost = 1 - 1 / (1 + slowdown);
    double drift = 0;
    std::size_t last = 0;
    for (Round& round : rounds) {
        drift = 0.9 * drift + noise(random);
        const std::size_t first = random() % 2;
        for (const std::size_t dose : {first, 1 - first}) {
            const double effect =
                (1 - carried) * static_cast<double>(dose) + carried * static_cast<double>(last);
            const double rate = 1e5 * std::exp(drift / 2 + noise(random)) * (1 - lost * effect);
            round[dose] = {0.02, std::exchange(last, dose) == dose, rate, rate};
        }
    }
    return rounds;
}

int times_held(double slowdown, double carried, int rounds) {
    std::mt19937_64 random(1);
    int held = 0;
    for (int run = 0; run < 100; run++) {
        const Slowdown found =
            effect_of(simulate(random, slowdown, carried, rounds), 1).measured.value();
        held += found.low <= slowdown && slowdown <= found.high ? 1 : 0;
    }
    return held;
}

TEST(Effect, ItsIntervalHoldsTheTruth) {
    for (const double slowdown : {0.0, 0.05, 1.0}) {
        EXPECT_GE(times_held(slowdown, 0, 100), 90) << slowdown;
        EXPECT_LE(times_held(slowdown, 0, 100), 99) << slowdown;
    }
}

TEST(Effect, WorkThatAQueueCarriesOverIsAllowedFor) {
    EXPECT_GE(times_held(0.5, 0.4, 200), 90);
}

TEST(Effect, TooLittleProgressGivesNoFigureButALength) {
    std::vector<Round> rounds(50, Round(2, Turn{0.02, false, 10, 10}));
    const Effect effect = effect_of(rounds, 1);
    EXPECT_FALSE(effect.measured);
    rounds.resize(static_cast<std::size_t>(50 * effect.longer), rounds[0]);
    EXPECT_TRUE(effect_of(rounds, 1).measured);
}

TEST(Effect, TheProbesAreTakenOut) {
    // 1,000 ns a call, 250 in probes, and 500 added.
    EXPECT_NEAR(without_probes({0.4, 0.4, 0.4}, 500, 250).value, 0.5, 1e-9);
    EXPECT_EQ(without_probes({0, 0, 0}, 500, 250).value, 0);
}

TEST(Effect, OnlyDosesOnALineAreExtrapolated) {
    EXPECT_NEAR(slope_of({{100, {0.1, 0.09, 0.11}}, {300, {0.3, 0.28, 0.32}}}).value().value, 0.001,
                1e-9);
    EXPECT_FALSE(slope_of({{100, {0, -0.01, 0.01}}, {300, {0.3, 0.28, 0.32}}}));
}

TEST(Effect, LossIsOfAllProgress) {
    std::mt19937_64 random(2);
    EXPECT_NEAR(least_loss(simulate(random, 1)), 0.25, 0.01);
}

}  // namespace
}  // namespace systoll
