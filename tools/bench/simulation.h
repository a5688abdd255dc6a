// Rows for simulated hosts.
#pragma once

#include <random>

#include "core/tally.h"

namespace systoll::bench {

// Each row is of 100 to 10,000 calls, whose times spread over some 25 buckets. One row in five
// waits.
inline Tally simulated_row(std::mt19937_64& random, bool waits) {
    Tally tally;
    const double calls = 100 * std::pow(100, std::generate_canonical<double, 32>(random));
    const std::uint32_t peak = waits ? 120 : 70;
    for (std::uint32_t bucket = peak - 6; bucket < peak + 24; bucket++) {
        const double away = bucket < peak ? (peak - bucket) / 1.5 : (bucket - peak) / 3.5;
        const std::uint64_t count =
            std::poisson_distribution<std::uint64_t>(calls / 5 * std::exp(-away))(random);
        if (count == 0) continue;
        tally.cells.push_back({bucket, count});
        tally.sums[SUM_COUNT] += count;
        tally.sums[waits ? SUM_BLOCKED_NS : SUM_SPENT_NS] += count * bucket_middle_ns(bucket);
        tally.max_ns = bucket_middle_ns(bucket);
    }
    const auto each = [&](double ns) {
        return scaled(tally.sums[SUM_COUNT], ns * std::uniform_real_distribution(0.9, 1.1)(random));
    };
    tally.sums[SUM_AMOUNT] = each(waits ? 1 : 300);
    tally.sums[SUM_SPENT_NS] += waits ? each(3000) : 0;
    tally.sums[SUM_RUNNABLE_NS] = waits ? each(2000) : 0;
    tally.sums[SUM_CROSSING_NS] = each(250);
    tally.sums[SUM_INNER_NS] = each(150);
    tally.sums[SUM_PROBE_NS] = each(390);
    return tally;
}

}  // namespace systoll::bench
