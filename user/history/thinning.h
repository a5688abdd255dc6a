// What a history's coarser samples keep.
//
// From a minute up, a sample keeps its heaviest stacks, its 512 most active processes, and 32 of
// the dead. The rest join their program's row, or `(other)` in their cgroup. Of each kind of object
// or wait a process keeps its two dearest and its two most frequent; the 32 most active keep 16 of
// each. Of the addresses with requests, 64 to 128 keep their names. Totals stay exact for the host,
// for each syscall and for each cgroup.
#pragma once

#include "core/sample.h"

namespace systoll {

constexpr std::size_t kThinningDegrees = 5;

// Keeps a Sample's heaviest rows, and adds the others to rows for "(other)", so that every total
// stays as it was: the whole's, each syscall's and each cgroup's. Each degree keeps fewer, and
// the last two give up the cgroups' totals.
void thin(Sample& sample, std::size_t degree = 0);

}  // namespace systoll
