// What the probes and user space share about kswapd.
#pragma once

#include "abi.h"

enum { MAX_NODES = 64 };

struct kswapd {
    __u64 task;
    __u64 base_cpu_ns;  // when it was first seen
    __u64 cpu_ns;       // since then
    __u64 wakeups;
    __u64 evicted_pages;
    __u64 probe_ns;
    __u64 padding[2];
};

struct kswapd_nodes {
    struct kswapd nodes[MAX_NODES];
};
