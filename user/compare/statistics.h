// The difference between the means of two small groups: Student's t, and permutations.
#pragma once

#include <cstddef>
#include <vector>

namespace systoll {

struct Group {
    // No spread is taken to be less than `least_deviation`.
    Group(const std::vector<double>& values, double least_deviation);

    double count;
    double mean = 0;
    double variance = 0;
};

// Welch's test. Each group has at least two values.
class Difference {
public:
    Difference(const Group& a, const Group& b);

    [[nodiscard]] double p() const;
    // Whether it is at least the other's size: in itself, and in standard errors.
    [[nodiscard]] bool is_as_large_as(const Difference& other) const;
    [[nodiscard]] bool is_as_sure_as(const Difference& other) const;
    // Half the width of the confidence interval.
    [[nodiscard]] double margin(double alpha) const;
    // The least true difference that would be found four times in five.
    [[nodiscard]] double detectable(double alpha) const;
    // How many values each group needs for that to be `difference`.
    [[nodiscard]] double count_needed(double difference, double alpha) const;

private:
    double difference_;
    double variances_;
    double error_;
    double freedom_;
};

// The ways to deal some values into two groups of given sizes, for a permutation test.
class Splits {
public:
    using Split = std::vector<bool>;  // for each value, whether it is in the first group

    Splits(std::size_t first_count, std::size_t second_count);

    // The first group's values come first.
    [[nodiscard]] const Split& actual() const { return actual_; }
    // All the rest, or a repeatable sample if there are too many.
    [[nodiscard]] const std::vector<Split>& others() const { return others_; }
    // Six values have at most 20 splits, so that no one of them is rare.
    [[nodiscard]] bool are_few() const { return actual_.size() <= 6; }
    // The chance of a difference by luck alone, if that many of the others rival it.
    [[nodiscard]] double p(std::size_t rivals) const;

private:
    Split actual_;
    std::vector<Split> others_;
};

}  // namespace systoll
