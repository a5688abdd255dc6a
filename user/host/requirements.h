// What the kernel and the caller must offer before anything can be traced.
#pragma once

#include <vector>

#include "core/host.h"

namespace systoll {

// Privilege, BTF and lockdown. Needs no privilege itself.
std::vector<Check> check_requirements();
// Those that other users' processes have mapped, through /proc.
bool may_open_others_files();
// Throws for the first one that is not met.
void require_tracing();
// The same, with a way round it added to the remedy.
void require_tracing(const std::string& alternative);

}  // namespace systoll
