// What the waits at one place in a program's code have been for. Threads that wait at the same
// place have the same depth of stack, so the low bits of the stack pointer stand for it.
//
// The evidence for one wait is often wrong under load, and an unfair lock leaves most of its waiters
// asleep with no evidence at all. Their neighbours' votes serve for both. CPUs may race on a place,
// which only loses a vote.
#pragma once

#include "names.bpf.h"

enum {
    WAIT_PLACES = 2048,
    MOST_VOTES = 16,
    CONTENTION_MEMORY_NS = 1000000000,
};

struct wait_place {
    __u32 tag;
    __s16 votes;  // for a lock, less those for a queue of work
    __u16 is_unfair;
    __u64 voted_ns;
    __u64 fed_ns;  // when a thread that never waits here last woke one that does
};

ARRAY_MAP(wait_places, struct wait_place, WAIT_PLACES, 0);

// Stacks begin at the same offset in a page, and frames are multiples of 16 bytes.
static __always_inline __u8 depth_of(struct pt_regs *regs) {
    return regs->sp >> 4;
}

static __always_inline __u64 hash_of_place(__u32 process_id, struct pt_regs *regs) {
    return mix(depth_of(regs), (__u64)process_id << 32);
}

static __always_inline struct wait_place *place_of(__u32 process_id, struct pt_regs *regs) {
    const __u64 hash = hash_of_place(process_id, regs);
    struct wait_place *place = entry(&wait_places, hash % WAIT_PLACES);
    if (place && place->tag != hash >> 32)
        *place = (struct wait_place){.tag = hash >> 32};
    return place;
}

static __always_inline bool is_recent(const struct wait_place *place, __u64 now_ns) {
    return now_ns < place->voted_ns + CONTENTION_MEMORY_NS;
}

static __always_inline void vote(struct wait_place *place, bool for_lock, bool is_unfair,
                                 __u64 now_ns) {
    const int votes = (is_recent(place, now_ns) ? place->votes : 0) + (for_lock ? 1 : -1);
    if (votes >= -MOST_VOTES && votes <= MOST_VOTES)
        place->votes = (__s16)votes;
    place->is_unfair = votes > 0 && (place->is_unfair || is_unfair);
    place->voted_ns = now_ns;
    if (!for_lock)
        place->fed_ns = now_ns;
}

static __always_inline bool is_contended(const struct wait_place *place, __u64 now_ns) {
    return place->votes >= MOST_VOTES / 2 && is_recent(place, now_ns);
}

// For a thread that nothing has woken.
static __always_inline bool is_behind_unfair_lock(__u32 process_id, struct pt_regs *regs) {
    const __u64 hash = hash_of_place(process_id, regs);
    const struct wait_place *place = entry(&wait_places, hash % WAIT_PLACES);
    return place && place->tag == hash >> 32 && place->is_unfair &&
           is_contended(place, bpf_ktime_get_ns());
}
