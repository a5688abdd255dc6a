// The part of a recording or a history that the user asks for.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/calendar.h"
#include "base/clock.h"

namespace systoll {

// In ns since 1970.
struct UnixRange {
    std::uint64_t from_ns = 0;
    std::uint64_t to_ns = kNever;
};

// A clock time, a time from the start, or "10m ago", which counts from the end.
struct TimePoint {
    // Throws a usage Error.
    static TimePoint parse(std::string_view text);

    std::optional<ClockTime> clock = {};
    std::uint64_t offset_ns = 0;
    bool is_from_end = false;

    // A clock time without a day is the last before the end or, if that is unknown, the nearest to
    // the start.
    [[nodiscard]] std::uint64_t within(UnixRange whole) const;
};

struct TimeRange {
    std::optional<TimePoint> from = {};
    std::optional<TimePoint> to = {};
    std::optional<std::uint64_t> last_ns = {};

    [[nodiscard]] bool is_whole() const { return !from && !to && !last_ns; }
    [[nodiscard]] bool needs_end() const {
        return (last_ns && !to) || (from && from->is_from_end) || (to && to->is_from_end);
    }
    // Throws a usage Error if it ends before it begins.
    [[nodiscard]] UnixRange within(UnixRange whole) const;
};

}  // namespace systoll
