#include "compare/statistics.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "base/student.h"

namespace systoll {
namespace {

constexpr double kMissRate = 0.2;
constexpr std::size_t kMostOtherSplits = 999;
// The same values in another order must tie, whatever the rounding.
constexpr double kTie = 1 - 1e-9;

double power_factor(double alpha, double freedom) {
    return t_critical(alpha, freedom) + t_critical(2 * kMissRate, freedom);
}

}  // namespace

Group::Group(const std::vector<double>& values, double least_deviation)
    : count(static_cast<double>(values.size())) {
    for (const double value : values) mean += value / count;
    for (const double value : values)
        variance += (value - mean) * (value - mean) / std::max(1.0, count - 1);
    variance = std::max({variance, least_deviation * least_deviation, 1e-24});
}

Difference::Difference(const Group& a, const Group& b)
    : difference_(a.mean - b.mean), variances_(a.variance + b.variance) {
    const double part_a = a.variance / a.count;
    const double part_b = b.variance / b.count;
    error_ = std::sqrt(part_a + part_b);
    // Welch's degrees of freedom are too generous, far out in the tails, for groups of unequal
    // size.
    freedom_ = a.count != b.count ? std::min(a.count, b.count) - 1
                                  : (a.count - 1) * (part_a + part_b) * (part_a + part_b) /
                                        (part_a * part_a + part_b * part_b);
}

double Difference::p() const {
    return t_two_sided_p(difference_ / error_, freedom_);
}

bool Difference::is_as_large_as(const Difference& other) const {
    return std::abs(difference_) >= kTie * std::abs(other.difference_);
}

bool Difference::is_as_sure_as(const Difference& other) const {
    return std::abs(difference_ / error_) >= kTie * std::abs(other.difference_ / other.error_);
}

double Difference::margin(double alpha) const {
    return t_critical(alpha, freedom_) * error_;
}

double Difference::detectable(double alpha) const {
    return power_factor(alpha, freedom_) * error_;
}

double Difference::count_needed(double difference, double alpha) const {
    constexpr double kMost = 1e6;
    const double spread = variances_ / (difference * difference);
    // No level of confidence gets by with less than the first guess.
    double count = std::clamp(std::floor(7 * spread), 2.0, kMost);
    while (count < kMost && std::pow(power_factor(alpha, 2 * (count - 1)), 2) * spread > count)
        count = std::ceil(count * 1.05);
    return count;
}

Splits::Splits(std::size_t first_count, std::size_t second_count) : actual_(first_count, true) {
    actual_.resize(first_count + second_count);
    Split split = actual_;
    // Between groups of one size, a split and its mirror image are the same.
    while (std::prev_permutation(split.begin(), split.end()) &&
           (split[0] || first_count != second_count)) {
        if (others_.size() == kMostOtherSplits) {
            std::mt19937_64 random(split.size());
            for (Split& other : others_) std::shuffle(other.begin(), other.end(), random);
            return;
        }
        others_.push_back(split);
    }
}

double Splits::p(std::size_t rivals) const {
    const auto as_extreme = static_cast<double>(rivals + 1);
    // A split then has the chance that values with two states fall exactly that way, at its
    // highest: when each is the toss of a coin.
    if (are_few())
        return std::min(1.0, std::ldexp(as_extreme, 1 - static_cast<int>(actual_.size())));
    return as_extreme / static_cast<double>(others_.size() + 1);
}

}  // namespace systoll
