#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

namespace systoll {

// Interpolates between the nearest two values. `values` must not be empty.
inline double quantile(std::vector<double> values, double fraction) {
    std::ranges::sort(values);
    const double position = fraction * static_cast<double>(values.size() - 1);
    const auto below = static_cast<std::size_t>(position);
    const std::size_t above = std::min(below + 1, values.size() - 1);
    return values[below] +
           (values[above] - values[below]) * (position - static_cast<double>(below));
}

inline double median(const std::vector<double>& values) {
    return quantile(values, 0.5);
}

// A median with the 10th and 90th percentiles.
struct Spread {
    double median = 0;
    double low = 0;
    double high = 0;
};

inline Spread spread_of(const std::vector<double>& values) {
    return {median(values), quantile(values, 0.1), quantile(values, 0.9)};
}

}  // namespace systoll
