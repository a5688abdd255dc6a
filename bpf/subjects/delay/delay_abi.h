// What the probes of `trial` share with user space.
#pragma once

#include "abi.h"

enum { MOST_PROGRESS_OBJECTS = 8 };

// A turn's delay lapses after this long unless it is renewed, so a stopped systoll adds none.
#define DELAY_LEASE_NS 50000000ULL
// In the argument of renew_delay, above the ns to spin: only the calling thread is delayed.
#define DELAY_OWN_THREAD (1ULL << 32)

// What a call that returns adds to progress.
enum progress_rule {
    PROGRESS_NONE,
    PROGRESS_SUCCESS,  // 1 unless it failed
    PROGRESS_MOVING,   // 1 if its result is positive
    PROGRESS_RESULT,
};

struct progress_plan {
    __u64 objects[MOST_PROGRESS_OBJECTS];  // the ids of the one object that counts
    __u32 on_object;                       // or else any does
    __u8 rules[CALL_COUNT];
};

// Of one CPU.
struct delay_counts {
    __u64 calls;
    __u64 lookups;  // calls whose object had to be found
    __u64 steps;    // calls or completions that made progress
    __u64 progress;
    __s64 owed_ns;  // below 0 by as much as the last spin overran
};
