#include "budget/ratio.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "base/student.h"

namespace systoll {
namespace {

double t_95(std::size_t freedom) {
    static const auto table = [] {
        std::array<double, 64> values{};
        for (std::size_t i = 0; i < values.size(); i++)
            values[i] = t_critical(0.05, static_cast<double>(i + 1));
        return values;
    }();
    return table[std::clamp<std::size_t>(freedom, 1, table.size()) - 1];
}

}  // namespace

double widening_for(int bars) {
    static const auto table = [] {
        constexpr double kFreedom = 1000;  // the bars have Student's allowance already
        std::array<double, 8> values{};
        for (std::size_t i = 0; i < values.size(); i++)
            values[i] = t_critical(0.05 / static_cast<double>(i + 1), kFreedom);
        return values;
    }();
    return table.at(bars - 1) / table[0];
}

// Each pair is held against the ratio of the others, so that a heavy one cannot vouch for itself.
// The pairs are spread evenly over time, so a slow change is in the totals already: only the steps
// from one pair to the next are left to chance.
Ratio ratio_of(std::span<const double> counts, std::span<const double> scales) {
    const double count = std::accumulate(counts.begin(), counts.end(), 0.0);
    const double scale = std::accumulate(scales.begin(), scales.end(), 0.0);
    double squares = 0;
    double step_squares = 0;
    double last_miss = 0;
    std::size_t pairs = 0;
    for (std::size_t i = 0; i < counts.size(); i++) {
        if (counts[i] == 0 && scales[i] == 0) continue;
        if (scales[i] >= scale || count <= 0) return {count / scale, 1, 1};
        const double miss = counts[i] - scales[i] * (count - counts[i]) / (scale - scales[i]);
        squares += miss * miss;
        if (pairs++ > 0) step_squares += (miss - last_miss) * (miss - last_miss) / 2;
        last_miss = miss;
    }
    const auto n = static_cast<double>(pairs);
    const double unit = t_95(pairs - 1) * std::sqrt((n - 1) / n) / count;
    return {count / scale, unit * std::sqrt(step_squares), unit * std::sqrt(squares * n)};
}

}  // namespace systoll
