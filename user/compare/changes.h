#pragma once

#include <vector>

#include "compare/comparison.h"
#include "core/interval.h"

namespace systoll {

// The findings that only one of two spans has, and the programs whose active time changed most.
std::vector<Change> changes_between(const Interval& a, const Interval& b);

}  // namespace systoll
