// The probes see only cgroup v2. This finds the hosts on which that tells nothing.
#pragma once

#include <string>

namespace systoll {

// Whether services or containers are kept apart in cgroup v1 alone. `proc` is where /proc is.
bool groups_in_cgroup_v1(const std::string& proc);
// If they are, says that `what` will not work.
void warn_of_cgroup_v1(const std::string& what);

}  // namespace systoll
