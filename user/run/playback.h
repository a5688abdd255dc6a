// Reports on the part of a recording or a history that the user asks for.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "run/printer.h"
#include "run/source.h"

namespace systoll {

struct Playback {
    TimeRange range;
    std::uint64_t interval_ns = kNever;
    Selection selection;

    // Hands over each Sample, narrowed to the selection, until `take` returns false. Warns of
    // damage, and throws if there is nothing to give.
    void play(Source& source, const std::function<bool(const Source::Piece&)>& take) const;
    // Prints one report, or one for each interval.
    // With the steps in the series, which is of all that was played.
    [[nodiscard]] std::optional<Span> take_span(Source& source, const CostSeries& series) const;
    void print(const std::string& path, const ReportOptions& options) const;

    [[nodiscard]] bool is_whole() const { return range.is_whole() && selection.picks_all(); }
};

}  // namespace systoll
