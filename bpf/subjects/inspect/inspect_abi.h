// What the probe and user space share about slow calls.
#pragma once

#include "abi.h"

struct slow_call_event {
    __u32 call;
    __u32 pid;
    __u32 tid;
    __s32 fd;  // negative if the call has none
    char comm[COMM_SIZE];
    struct finished_call times;
    __u64 at_ns;  // since tracing began
    __s64 result;
    __u32 rule;  // of its wait, if that is known by now
    __u32 mode;
    __u32 socket_family;
    __u32 socket_type;
    struct path_parts path;
};
