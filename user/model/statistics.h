// Student's t, for the difference between the means of two small groups.
#pragma once

#include <vector>

namespace systoll {

// The chance that |t| exceeds that value, and the inverse.
double t_two_sided_p(double t, double freedom);
double t_critical(double two_sided_p, double freedom);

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

}  // namespace systoll
