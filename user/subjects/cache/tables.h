#pragma once

#include "core/table.h"
#include "subjects/cache/report.h"

namespace systoll {

Section cache_section(const Interval& interval, const CacheReport& cache);

}  // namespace systoll
