// The groups of probes that the budget can detach.
//
// To join the budget, a probe books its time to a group with `spend` (budget.bpf.h), and its links
// go to the window switch as a ProbeSet of that group. A new group is a line here and one in abi.h.
#pragma once

#include <array>

#include "abi.h"

namespace systoll {

struct GroupName {
    probe_group group;
    const char* key;   // in JSON and in recordings
    const char* text;  // null if the report has no figures of its own for it
};

constexpr std::array<GroupName, GROUP_STANDING> kGroups{{
    {GROUP_SYSCALLS, "syscalls", "syscalls"},
    {GROUP_CACHE, "cache", "the page cache"},
    {GROUP_TRAPS, "traps", "interrupts and hypervisors"},
    {GROUP_STALLS, "stalls", "memory stalls"},
    {GROUP_EXITS, "exits", nullptr},
    {GROUP_TICKS, "ticks", nullptr},
    {GROUP_IO, "io", "io_uring and disks"},
    {GROUP_FAULTS, "faults", "faults on files"},
    {GROUP_SWITCHES, "switches", "context switches"},
    {GROUP_CONNECTIONS, "connections", nullptr},
}};

// A bit for each.
using Groups = unsigned;
constexpr Groups kAllGroups = (1U << GROUP_STANDING) - 1;

constexpr Groups bit(probe_group group) {
    return 1U << group;
}

}  // namespace systoll
