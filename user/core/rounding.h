#pragma once

#include <array>

#include "core/sample.h"

namespace systoll {

constexpr std::array kCalibratedSums{SUM_CROSSING_NS, SUM_INNER_NS, SUM_PROBE_NS};

// To whole nanoseconds a call. Calibration is far less exact than that, and the digits that this
// removes would be a tenth of a recording.
inline void round_calibrated_sums(Sample& sample) {
    const auto round_rows = [](Activity& activity) {
        for (auto& [key, tally] : activity.rows) {
            const std::uint64_t calls = tally.sums[SUM_COUNT];
            if (calls == 0 || tally.estimated) continue;
            for (const row_sum sum : kCalibratedSums)
                tally.sums[sum] = (tally.sums[sum] + calls / 2) / calls * calls;
        }
    };
    for (auto& [id, process] : sample.processes) {
        round_rows(process);
        for (auto& [tid, thread] : process.threads) round_rows(thread);
    }
}

}  // namespace systoll
