// The rules that look at a program's whole account. docs/findings.md lists them.
#pragma once

#include "core/findings.h"

namespace systoll {

// `findings` has those of the other subjects already.
void find_causes(const Interval& interval, Findings& findings);

}  // namespace systoll
