// Between the ids that the kernel gives cgroups and their paths. Version 2 only.
#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

namespace systoll {

// Takes a folder, or a path within the hierarchy as /proc/PID/cgroup shows it. Throws.
std::uint64_t cgroup_id(const std::string& given);

struct LiveCgroup {
    std::uint64_t id;
    std::string path;
};

// Parents come before their children. Throws if cgroup v2 is not mounted.
std::vector<LiveCgroup> live_cgroups();

class CgroupNames {
public:
    void learn(std::uint64_t id, std::uint64_t parent_id, std::string name);
    // As /proc/PID/cgroup shows it in a namespace with that root. Empty if a part is unknown.
    const std::string& path_of(std::uint64_t id, std::uint64_t root_id);
    // Bounds memory: a name goes unless it is learned again before the next time that this is true.
    bool begin_forgetting_if_full();

private:
    struct Cgroup {
        std::uint64_t parent_id = 0;
        std::string name;
        std::string path;
    };

    Cgroup* find(std::uint64_t id);
    // From the top of the hierarchy down. Empty if one is unknown.
    std::vector<std::uint64_t> ancestry(std::uint64_t id);

    std::unordered_map<std::uint64_t, Cgroup> newer_;
    std::unordered_map<std::uint64_t, Cgroup> older_;
    std::uint64_t root_id_ = 0;
    std::string unknown_;
};

}  // namespace systoll
