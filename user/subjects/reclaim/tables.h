#pragma once

#include "core/interval.h"
#include "core/table.h"
#include "subjects/reclaim/report.h"

namespace systoll {

Section reclaim_section(const Interval& interval, const ReclaimReport& reclaim);

}  // namespace systoll
