// What to trace, as the user names it.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "abi.h"
#include "core/containers.h"
#include "core/syscall_table.h"

namespace systoll {

struct Targets {
    bool everything = false;
    bool children = true;
    bool page_cache = true;  // and reclaim
    bool traps = true;       // interrupts and hypervisors
    bool objects = true;     // and paths
    bool waits = true;
    bool io = true;  // io_uring, AIO, block devices and faults
    bool profile = true;
    bool requests = true;
    double budget_pct = 0;  // of any one CPU; 0 for none
    stack_weight stacks = NO_STACKS;
    std::uint64_t slow_ns = 0;  // list calls that take this long; 0 for none
    CallFilter inspected;       // the calls that those two apply to
    std::vector<pid_t> pids;
    std::vector<pid_t> tids;
    std::vector<std::string> comms;
    std::vector<std::string> cgroups;
    CgroupChoice named;
    bool awaits_named = false;      // it is no error if none of that name runs yet
    std::optional<pid_t> launched;  // counted from its exec on
    std::optional<std::uint32_t> max_threads;

    [[nodiscard]] bool by_cgroup() const { return !cgroups.empty() || !named.empty(); }
    [[nodiscard]] bool names_any() const {
        return !pids.empty() || !tids.empty() || !comms.empty() || by_cgroup() || launched;
    }
};

// The same, as the BPF programs take it. Throws if a name or cgroup cannot be a target.
settings settings_for(const Targets& targets);
std::map<std::uint32_t, std::uint32_t> roots_for(const Targets& targets);

// How many slots each pool gets.
struct Capacity {
    std::uint32_t threads = 0;
    std::uint32_t processes = 0;
    std::uint32_t rows = 0;
    std::uint32_t chunks = 0;
    std::uint32_t files = 0;
};

Capacity capacity_for(const Targets& targets);

}  // namespace systoll
