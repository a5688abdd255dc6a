#pragma once

#include "core/interval.h"
#include "core/table.h"
#include "subjects/inspect/inspection.h"

namespace systoll {

Section inspection_section(const Interval& interval, const InspectionReport& report);

}  // namespace systoll
