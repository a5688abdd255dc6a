// Tells the losses that --max-threads would have prevented from the rest.
#pragma once

#include <algorithm>
#include <array>

#include "core/interval.h"

namespace systoll {

constexpr std::array kLossesOfRoom{LOSS_NO_THREAD_SLOT, LOSS_NO_PROCESS_ROW, LOSS_NO_ROW,
                                   LOSS_NO_CELL};

inline bool ran_out_of_room(const Sample& sample) {
    return std::ranges::any_of(kLossesOfRoom, [&](loss kind) { return sample.losses[kind] > 0; });
}

inline bool ran_out_of_room(const Interval& interval) {
    return std::ranges::any_of(kLossesOfRoom,
                               [&](loss kind) { return interval.losses.at(kind).count > 0; });
}

}  // namespace systoll
