// Compares two spans of a history, or one span of two.
#pragma once

#include <string>
#include <vector>

#include "compare/comparison.h"
#include "run/source.h"

namespace systoll {

struct SpanComparison {
    TimeRange range;  // of B
    // Where A begins: a clock time, or an offset that says how much earlier than B.
    std::optional<TimePoint> against;
    Selection selection;

    [[nodiscard]] Comparison run(const std::vector<std::string>& folders, double detect_pct) const;
};

}  // namespace systoll
