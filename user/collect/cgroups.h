// Between the ids that the kernel gives cgroups and their paths. Version 2 only.
#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>

namespace systoll {

// Takes a folder, or a path within the hierarchy as /proc/PID/cgroup shows it. Throws.
std::uint64_t cgroup_id(const std::string& given);

class CgroupNames {
public:
    // Asks a process that is in it. Empty if that has gone or moved, and no other has told.
    const std::string& path_of(std::uint64_t id, std::uint32_t pid);

private:
    struct Name {
        std::string path;
        int tries = 0;
    };

    std::unordered_map<std::uint64_t, Name> names_;
};

}  // namespace systoll
