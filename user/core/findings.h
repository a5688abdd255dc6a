// States what is wrong. docs/findings.md lists the patterns.
#pragma once

#include "core/interval.h"

namespace systoll {

// Fills in the summary, the findings and each program's trouble. diagnose/diagnose.cpp defines it.
void diagnose(Interval& interval);

}  // namespace systoll
