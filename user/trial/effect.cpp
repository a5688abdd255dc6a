#include "trial/effect.h"

#include <algorithm>
#include <cmath>

#include "base/student.h"

namespace systoll {
namespace {

constexpr double kAlpha = 0.05;
constexpr double kCarryAlpha = 0.01;
constexpr double kFewestSteps = 100;  // with each dose
// An interval is close if it is within this many points, or this share of its figure.
constexpr double kClosePoints = 0.02;
constexpr double kCloseShare = 0.15;
constexpr double kMostProbeShare = 0.8;

struct Mean {
    explicit Mean(const std::vector<double>& values) : count(static_cast<double>(values.size())) {
        for (const double each : values) value += each / count;
        for (const double each : values)
            variance += (each - value) * (each - value) / (count - 1) / count;
    }

    double count;
    double value = 0;
    double variance = 0;  // of the mean
};

// The logarithm of a ratio of rates.
struct LogRatio {
    double value;
    double variance;
    double freedom;

    [[nodiscard]] Slowdown slowdown() const {
        const double margin = t_critical(kAlpha, freedom) * std::sqrt(variance);
        return {std::expm1(value), std::expm1(value - margin), std::expm1(value + margin)};
    }
};

Turn mean_turn(const std::vector<Round>& rounds, std::size_t dose) {
    Turn mean;
    for (const Round& round : rounds) {
        for (const auto part : {&Turn::seconds, &Turn::progress, &Turn::steps, &Turn::calls,
                                &Turn::lookups, &Turn::cpu_ns})
            mean.*part += round[dose].*part / static_cast<double>(rounds.size());
    }
    return mean;
}

// Turns of one round are neighbours, so what drifts slowly cancels.
LogRatio paired(const std::vector<Round>& rounds, std::size_t dose, const Effect& means) {
    std::vector<double> differences;
    differences.reserve(rounds.size());
    for (const Round& round : rounds)
        differences.push_back(round[0].progress / means.without.progress -
                              round[dose].progress / means.with.progress);
    const Mean mean(differences);
    return {std::log(means.without.progress / means.with.progress), mean.variance, mean.count - 1};
}

std::optional<LogRatio> among(const std::vector<Round>& rounds, std::size_t dose,
                              bool follows_its_like) {
    LogRatio ratio{0, 0, HUGE_VAL};
    for (const std::size_t side : {std::size_t{0}, dose}) {
        std::vector<double> rates;
        for (const Round& round : rounds) {
            if (round[side].follows_its_like == follows_its_like)
                rates.push_back(round[side].progress);
        }
        if (rates.size() < kFewestRounds) return std::nullopt;
        const Mean mean(rates);
        if (mean.value <= 0) return std::nullopt;
        ratio.value += (side == 0 ? 1 : -1) * std::log(mean.value);
        ratio.variance += mean.variance / (mean.value * mean.value);
        ratio.freedom = std::min(ratio.freedom, mean.count - 1);
    }
    return ratio;
}

bool differ(const LogRatio& a, const LogRatio& b) {
    return std::abs(a.value - b.value) >
           kClosePoints + t_critical(kCarryAlpha, std::min(a.freedom, b.freedom)) *
                              std::sqrt(a.variance + b.variance);
}

}  // namespace

Effect effect_of(const std::vector<Round>& rounds, std::size_t dose) {
    Effect effect{mean_turn(rounds, 0), mean_turn(rounds, dose), std::nullopt};
    const auto count = static_cast<double>(rounds.size());
    const double steps =
        count * std::min(effect.without.steps, effect.with.steps) * effect.with.seconds;
    if (rounds.empty()) {
        effect.longer = kSpare * kFewestRounds;
        return effect;
    }
    if (count < kFewestRounds || steps < kFewestSteps) {
        effect.longer =
            kSpare * std::max(kFewestRounds / count, kFewestSteps / (steps > 0 ? steps : 1));
        return effect;
    }
    // Work that a queue carries over makes a turn depend on the dose before it.
    const std::optional<LogRatio> settled = among(rounds, dose, true);
    const std::optional<LogRatio> changed = among(rounds, dose, false);
    effect.carries_over = settled && changed && differ(*settled, *changed);
    const Slowdown measured =
        (effect.carries_over ? *settled : paired(rounds, dose, effect)).slowdown();
    effect.measured = measured;
    const double close = std::max(kClosePoints, kCloseShare * std::abs(measured.value));
    effect.longer = std::max(1.0, std::pow((measured.high - measured.low) / 2 / close, 2));
    return effect;
}

// The probes' own cost slows the program as the delay does, in proportion.
Slowdown without_probes(const Slowdown& measured, double added_ns, double standing_ns) {
    const auto corrected = [&](double slowdown) {
        const double share = added_ns > 0 ? slowdown * standing_ns / added_ns : 0;
        return slowdown / (1 - std::clamp(share, 0.0, kMostProbeShare));
    };
    return {corrected(measured.value), corrected(measured.low), corrected(measured.high)};
}

double least_loss(const std::vector<Round>& rounds) {
    if (rounds.size() < kFewestRounds) return 0;
    const std::size_t doses = rounds[0].size();
    double loss = 0;
    for (std::size_t dose = 1; dose < doses; dose++) {
        const Effect effect = effect_of(rounds, dose);
        // A delay may be so dear that there is no progress to measure it by.
        const double steps =
            effect.without.steps * effect.without.seconds * static_cast<double>(rounds.size());
        if (effect.measured) {
            loss += 1 - 1 / (1 + effect.measured->low);
        } else if (steps >= 2 * kFewestSteps) {
            loss += 1 - effect.with.progress / effect.without.progress;
        }
    }
    return loss / static_cast<double>(doses);
}

std::optional<Slowdown> slope_of(const std::vector<DosePoint>& points) {
    double squares = 0;
    for (const DosePoint& point : points) squares += point.added_ns * point.added_ns;
    if (squares == 0) return std::nullopt;
    // The points share their turns without a delay, so their errors are added in full.
    Slowdown slope;
    for (const auto& [added_ns, slowdown] : points) {
        for (const auto part : {&Slowdown::value, &Slowdown::low, &Slowdown::high})
            slope.*part += added_ns * slowdown.*part / squares;
    }
    const auto is_off = [&](const DosePoint& point) {
        const double slack =
            std::max(kClosePoints, kCloseShare * std::abs(slope.value) * point.added_ns);
        return slope.high * point.added_ns + slack < point.slowdown.low ||
               slope.low * point.added_ns - slack > point.slowdown.high;
    };
    return std::ranges::any_of(points, is_off) ? std::nullopt : std::optional(slope);
}

}  // namespace systoll
