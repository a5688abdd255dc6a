// Folds dead tasks into one row for each name and cgroup, so that a Sample stays small however
// many start.
#pragma once

#include <cstddef>

#include "core/sample.h"

namespace systoll {

// That many keep rows of their own. They are those that used the most CPU.
constexpr std::size_t kExitedKept = 512;

// Does nothing until there are twice as many as are kept.
void fold_exited(Sample& sample, std::size_t kept = kExitedKept);

// Moves one process into the row for its name and cgroup, and returns that row's id.
TaskId fold_process(Sample& sample, TaskId id);

}  // namespace systoll
