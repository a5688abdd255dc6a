// What the probes and user space share about time that is measured with no syscall probe.
#pragma once

#include "wait_abi.h"

// The sums of a ROW_TIME, which is one thread's and one call's, and of a ROW_TIME_USE, which is one
// process's on one object. They grow only while the budget keeps the syscall probes to windows.
enum time_sum {
    TIME_TICKS,  // that found it in the call
    TIME_SLEEPS,
    TIME_CALLS,          // that a cheaper tracepoint has told of: forks, and TCP connections
    TIME_UNDATED_CALLS,  // more connections, which may belong to an earlier span
    TIME_ASLEEP_NS = 5,
};

struct sleep_note {
    struct wait_note wait;
    __u64 object;   // that the call's arguments name, which for a poll is not the wait's
    __u64 like_ns;  // the length of a like wait that a window saw, or 0
};

// It has the same index as the thread's slot. The times are on the thread's sleep clock; see
// sleeps.bpf.h.
struct thread_sleeps {
    __u64 counted_ns;  // how far its sleep has been counted; 0 before the first look
    __u64 began_ns;    // of the sleep that it was in at the last look; 0 if it was awake
    __u64 found_ns;    // when a census last found it in that sleep; 0 if none has
    __u32 ended;       // how many sleeps it had ended by the last look
    __s32 polled_fd;   // if the sleep is a poll of one descriptor; or else negative
    __u64 pooled_ns;   // of short sleeps, which the next one to be judged stands for
    __u64 typical_ns;  // of the sleeps that fall between two censuses
    struct sleep_note present;
    struct sleep_note typical;  // a short sleep, drawn in proportion to its length
    __u32 is_stale;             // the syscall probes have counted sleeps since the last look
    __u32 was_sought;           // a census came for the present sleep, which so is no sample
    __u64 state_rule;           // that the present sleep's wake-up found
    __u64 drawn_from_ns;        // the lengths of the latest short sleeps, added up
    __u64 padding;
};

ABI_ASSERT(sizeof(struct thread_sleeps) == 192, "thread_sleeps");
