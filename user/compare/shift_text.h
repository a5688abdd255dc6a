// Puts a change into words.
#pragma once

#include "compare/explain.h"
#include "compare/shifts.h"

namespace systoll {

// A program's first also gives its latency.
Explanation explanation_of(const Shift& shift, Basis basis, bool is_first);

}  // namespace systoll
