#pragma once

#include "core/subject.h"
#include "subjects/objects/report.h"

namespace systoll {

Section object_section(const Interval& interval, const ObjectReport& report, const Focus& focus);

}  // namespace systoll
