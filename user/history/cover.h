// Chooses the samples that make up a span, so that no moment is in two of them.
#pragma once

#include <span>

#include "base/time_range.h"
#include "history/catalog.h"

namespace systoll {

// `samples` are in the Catalog's order. It takes the coarsest whose period is at most `step_ns`,
// finer ones at the span's ends, and a longer one where nothing finer is left.
Entries cover(std::span<const Entry* const> samples, UnixRange range, std::uint64_t step_ns);

// Whether more of it is in the range than half an interval.
bool touches(const Label& label, UnixRange range);

}  // namespace systoll
