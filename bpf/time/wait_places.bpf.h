// What the waits at one place in a program's code have been for. Threads that wait at the same
// place have the same depth of stack, so that and their pool's name stand for it.
//
// The evidence for one wait is often wrong under load, and an unfair lock leaves most of its
// waiters asleep with no evidence at all. The other waits at that place outvote both. CPUs may race
// on a place, which only loses a vote.
#pragma once

#include "sleepers.bpf.h"

enum {
    WAIT_PLACES = 2048,
    MOST_VOTES = 16,
    // A lock is released by outsiders only until each of its threads has had a turn.
    OUTSIDERS_OF_A_QUEUE = 32,
    CONTENTION_MEMORY_NS = 1000000000,
    WHOLE_POOL = 256,  // in place of a depth
};

struct wait_place {
    __u32 tag;
    __s16 votes;          // for a lock, less those for a queue of work
    __u8 outsiders;       // wake-ups by threads that never wait here, without a long break
    __u8 speaks_for_all;  // the votes came from one pool, so no other kind of wait shares the place
    __u64 voted_ns;
    __u64 fed_ns;  // when the last outsider came
};

ARRAY_MAP(wait_places, struct wait_place, WAIT_PLACES, 0);

static __always_inline const struct wait_place *known_place(__u64 pool, __u32 depth) {
    const __u64 hash = mix(pool, depth);
    const struct wait_place *place = entry(&wait_places, hash % WAIT_PLACES);
    return place && place->tag == hash >> 32 ? place : NULL;
}

static __always_inline struct wait_place *place_of(__u64 pool, __u32 depth) {
    const __u64 hash = mix(pool, depth);
    struct wait_place *place = entry(&wait_places, hash % WAIT_PLACES);
    if (place && place->tag != hash >> 32)
        *place = (struct wait_place){.tag = hash >> 32};
    return place;
}

static __always_inline bool is_recent(__u64 time_ns, __u64 now_ns) {
    return now_ns < time_ns + CONTENTION_MEMORY_NS;
}

// A busy pool's workers wake each other, and an outsider wakes one only once in a hundred times.
static __always_inline bool is_queue(const struct wait_place *place, __u64 now_ns) {
    return place->outsiders == OUTSIDERS_OF_A_QUEUE && is_recent(place->fed_ns, now_ns);
}

static __always_inline void count_vote(struct wait_place *place, bool for_lock, __u64 now_ns) {
    const int votes = place->votes + (for_lock ? 1 : -1);
    if (votes >= -MOST_VOTES && votes <= MOST_VOTES)
        place->votes = (__s16)votes;
    place->voted_ns = now_ns;
}

// A wait that is not for a lock was ended by an outsider.
static __always_inline void vote(struct wait_place *place, bool for_lock, __u64 now_ns) {
    if (!for_lock) {
        place->outsiders = is_recent(place->fed_ns, now_ns) ? place->outsiders : 0;
        place->outsiders += place->outsiders < OUTSIDERS_OF_A_QUEUE;
        place->fed_ns = now_ns;
    }
    count_vote(place, for_lock && !is_queue(place, now_ns), now_ns);
}

// For a thread with no evidence of its own; NO_RULE if others at its place have none either. A JIT
// compiler moves the busy threads to other depths, so it is enough that the pool still contends
// somewhere.
__noinline __u32 rule_of_place(__u64 pool_id, __u32 depth, bool by_same_name, __u64 now_ns) {
    const struct wait_place *pool = known_place(pool_id, WHOLE_POOL);
    if (!pool || !is_recent(pool->voted_ns, now_ns))
        return NO_RULE;
    const struct wait_place *place = known_place(pool_id, depth);
    if (place && place->speaks_for_all && place->votes >= MOST_VOTES / 2)
        return RULE_TURN;
    if (place && place->fed_ns)
        return NO_RULE;
    // Behind an unfair lock, it may be starved at a depth that no other has yet waited at.
    return by_same_name ? RULE_TURN : pool->speaks_for_all ? RULE_FUTEX : NO_RULE;
}
