#pragma once

#include "compat.bpf.h"

// How one call ended.
struct outcome {
    __u32 call;
    __u32 timed;
    long result;
    __u64 elapsed_ns;
    __u64 wait_ns;
    __u64 blocked_ns;  // this and the next: the parts of the wait that no census has booked
    __u64 runnable_ns;
    __u64 nested_probe_ns;
    __u32 added_pages;
    __u16 read_from_cache;
    __u16 wrote_to_cache;
};

static __always_inline bool is_restart_code(long result) {
    return (result <= -ERESTARTSYS && result >= -ERESTARTNOHAND) ||
           result == -ERESTART_RESTARTBLOCK;
}

static __always_inline bool has_succeeded(const struct outcome *out) {
    return (unsigned long)out->result < (unsigned long)-MAX_ERRNO;
}
