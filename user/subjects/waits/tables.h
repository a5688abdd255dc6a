#pragma once

#include "core/subject.h"
#include "subjects/waits/report.h"

namespace systoll {

Section wait_section(const Interval& interval, const WaitReport& report, const Focus& focus);

}  // namespace systoll
