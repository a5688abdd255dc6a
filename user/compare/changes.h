#pragma once

#include <vector>

#include "compare/comparison.h"
#include "core/interval.h"

namespace systoll {

// The findings that only one of two spans has, and the programs whose active time changed most.
void add_changes(const Interval& a, const Interval& b, Comparison& comparison);

}  // namespace systoll
