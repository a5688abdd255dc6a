// Findings about a program's syscalls, and its wait for a CPU.
#pragma once

#include "core/findings.h"

namespace systoll {

void find_in_syscalls(const Interval& interval, const ProgramRow& program, Findings& findings);

}  // namespace systoll
