#pragma once

#include <string>

namespace systoll {

// "docker 3f4a1b2c3d4e", "lxc web" and so on, if a cgroup's path tells. Otherwise empty.
std::string container_name(const std::string& cgroup);

}  // namespace systoll
