// Names the io.max settings that apply to a cgroup.
#pragma once

#include <cstdint>
#include <string>

namespace systoll {

// As "rbps=1048576 in /sys/fs/cgroup/db/io.max", for the cgroup and its ancestors. If they have no
// limit on `device`, it gives those on other devices, since one may be stacked on it. Empty if none
// can be read.
std::string io_limits_of(std::string cgroup, std::uint32_t device);

}  // namespace systoll
