// The ratio of two totals, from a sample of pairs.
#pragma once

#include <span>

namespace systoll {

struct Ratio {
    double value = 0;
    double error = 0;    // at 95% confidence, as a share of the value
    double scatter = 0;  // the same for any one pair
};

// The sum of `counts` over that of `scales`, which is not zero. One pair shows no spread, and its
// error is taken to be as large as the value.
Ratio ratio_of(std::span<const double> counts, std::span<const double> scales);

// How much wider that many 95% bars must be for all of them to hold together, by Bonferroni.
double widening_for(int bars);

}  // namespace systoll
