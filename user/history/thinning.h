#pragma once

#include "core/sample.h"

namespace systoll {

constexpr std::size_t kThinningDegrees = 5;

// Keeps a Sample's heaviest rows, and adds the others to rows for "(other)", so that every total
// stays as it was: the whole's, each syscall's and each cgroup's. Each degree keeps fewer, and
// the last two give up the cgroups' totals.
void thin(Sample& sample, std::size_t degree = 0);

}  // namespace systoll
