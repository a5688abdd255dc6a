#pragma once

#include "core/sample.h"

namespace systoll {

// Keeps a Sample's heaviest rows, and adds the others to rows for "(other)", so that every total
// stays as it was: the whole's, each syscall's and each cgroup's.
void thin(Sample& sample);

}  // namespace systoll
