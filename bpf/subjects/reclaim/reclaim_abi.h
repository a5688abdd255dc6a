// What the probes and user space share about memory stalls.
#pragma once

#include "abi.h"

enum stall_cause { STALL_DIRECT, STALL_CGROUP, STALL_COMPACTION, STALL_DIRTY, STALL_CAUSES };

// Of one CPU.
struct stall_totals {
    __u64 counts[STALL_CAUSES];
    __u64 ns[STALL_CAUSES];
};
