// Reads the part of a recording that the user asks for.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "base/clock.h"
#include "core/selection.h"
#include "run/printer.h"
#include "store/reader.h"

namespace systoll {

struct Playback {
    std::uint64_t from_ns = 0;
    std::uint64_t to_ns = kNever;
    std::uint64_t interval_ns = kNever;
    Selection selection;

    // Hands over each Sample whose middle is in the range, with the time of its end, until `take`
    // returns false. Warns of damage, and throws if the recording has nothing to give.
    void play(RecordingReader& reader,
              const std::function<bool(const Sample&, std::uint64_t)>& take) const;
    // Prints one report, or one for each interval.
    void print(RecordingReader& reader, const ReportOptions& options) const;

    [[nodiscard]] bool is_whole() const {
        return from_ns == 0 && to_ns == kNever && selection.picks_all();
    }
};

}  // namespace systoll
