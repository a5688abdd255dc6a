// What the waits at one place in a program's code have been for. Threads that wait at the same
// place have the same depth of stack, so that and their pool's name stand for it.
//
// The evidence for one wait is often wrong under load, and an unfair lock leaves most of its
// waiters asleep with no evidence at all. Their neighbours' votes serve for both. CPUs may race on
// a place, which only loses a vote.
#pragma once

#include "names.bpf.h"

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

// Stacks begin at the same offset in a page, and frames are multiples of 16 bytes.
static __always_inline __u8 depth_of(struct pt_regs *regs) {
    return regs->sp >> 4;
}

// Eight bytes of a name, with zeros for its digits.
static __always_inline __u64 stem_of(struct task_struct *task, int half) {
    const __u64 ones = 0x0101010101010101;
    const __u64 word = ((const __u64 *)task->comm)[half];
    const __u64 unlike = (word >> 4 & 15 * ones) ^ 3 * ones;
    return word & ((unlike + 15 * ones) >> 4 & ones) * 0xff;
}

static __always_inline bool has_own_name(struct task_struct *task) {
    return stem_of(task, 0) != stem_of(task->group_leader, 0);
}

// They have been given names, which differ only in their numbers.
static __always_inline bool are_of_one_pool(struct task_struct *one, struct task_struct *other) {
    return stem_of(one, 0) == stem_of(other, 0) && stem_of(one, 1) == stem_of(other, 1) &&
           has_own_name(one);
}

static __always_inline __u64 hash_of_place(struct task_struct *task, __u32 depth) {
    return mix(mix(stem_of(task, 0), stem_of(task, 1)), (__u64)task->tgid << 32 | depth);
}

static __always_inline const struct wait_place *known_place(struct task_struct *task, __u32 depth) {
    const __u64 hash = hash_of_place(task, depth);
    const struct wait_place *place = entry(&wait_places, hash % WAIT_PLACES);
    return place && place->tag == hash >> 32 ? place : NULL;
}

static __always_inline struct wait_place *place_of(struct task_struct *task, __u32 depth) {
    const __u64 hash = hash_of_place(task, depth);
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

static __always_inline bool is_pool_contending(struct task_struct *task, __u64 now_ns) {
    const struct wait_place *pool = known_place(task, WHOLE_POOL);
    return pool && is_recent(pool->voted_ns, now_ns);
}

// For a thread with no evidence of its own. A JIT compiler moves the busy threads to other depths,
// so it is enough that the pool is still contending somewhere.
static __always_inline bool is_at_contended_place(struct task_struct *task, __u32 depth,
                                                  __u64 now_ns) {
    const struct wait_place *place = known_place(task, depth);
    return place && place->speaks_for_all && place->votes >= MOST_VOTES / 2 && is_pool_contending(task, now_ns);
}

// Such a thread may be starved at a depth that no other has yet waited at.
static __always_inline bool may_be_starved(struct task_struct *task, __u32 depth, __u64 now_ns) {
    const struct wait_place *place = known_place(task, depth);
    const struct wait_place *pool = known_place(task, WHOLE_POOL);
    return pool && pool->speaks_for_all && is_recent(pool->voted_ns, now_ns) && !(place && place->fed_ns);
}
