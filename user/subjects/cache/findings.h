// Findings about the page cache.
#pragma once

#include "core/findings.h"

namespace systoll {

void find_in_cache(const Interval& interval, const ProgramRow& program, Findings& findings);

}  // namespace systoll
