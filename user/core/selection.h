// Narrows a recorded Sample to some of its processes.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/sample.h"

namespace systoll {

struct Selection {
    std::vector<int> pids;
    std::vector<std::string> comms;
    std::vector<std::string> cgroups;
    CgroupChoice named = {};

    [[nodiscard]] bool picks_all() const {
        return pids.empty() && comms.empty() && cgroups.empty() && named.empty();
    }
    // Whether it would leave out calls only because their cgroup is unknown.
    [[nodiscard]] bool cannot_place(const Sample& sample) const;
    // The targets' pages become those of the processes that are left. The host's stay.
    void apply(Sample& sample) const;
    [[nodiscard]] bool picks(TaskId id, const ProcessSample& process) const;
};

}  // namespace systoll
