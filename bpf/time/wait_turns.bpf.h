// Tells a lock from a queue of work, where both park a thread on a futex or wake it by a signal.
//
// Threads that share a lock take turns: each is woken by one that has itself waited, on the same
// futex or for about as long. A worker is woken by a thread that waits in no such way, or that was
// itself given work while the worker slept.
#pragma once

#include "wait_places.bpf.h"

enum {
    // A thread counts as one that takes turns for this many times the length of a wait. The waits
    // of those that it wakes may be twice what is left of that.
    TURN_MEMORY = 4,
    RACES_OF_A_LOCK = 3,
    VAIN_CPU_NS = 100000,  // enough to spin on a lock for a while
};

// At the wake-up: copies what the sleeper's return needs to know of the thread that wakes it.
static __always_inline void note_turn(struct thread_waits *waits, struct thread_waits *waker,
                                      __u32 tid, __u32 sleeps, __u8 depth, __u64 futex) {
    waits->waker_work_ns = waker->work_ns;
    waits->waker_turn_until_ns = waker->turn_until_ns[1];
    waits->relayed_until_ns = waker->turn_until_ns[1];
    if (waker->relayed_at_sleep == sleeps && waker->relayed_until_ns > waker->turn_until_ns[1])
        waits->waker_turn_until_ns = waker->relayed_until_ns;
    if (waker->last_woken_tid == tid)
        waits->note.waker.facts |= WAKER_REPEATED;
    waker->last_woken_tid = tid;
    if (waker->places[depth % PLACES_KEPT] == depth)
        waits->note.waker.facts |= WAKER_WAITED_AT_SAME_DEPTH;
    if (waker->has_raced)
        waits->note.waker.facts |= WAKER_ONCE_LOST_RACES;
    if (waker->vain_wakes >= RACES_OF_A_LOCK && !waker->has_woken)
        waits->note.waker.facts |= WAKER_JUST_LOST_RACES;
    waker->has_woken = true;
#pragma unroll
    for (int i = 0; i < FUTEXES_KEPT; i++) {
        if (futex && waker->futexes[i].address == futex) {
            waits->note.waker.facts |= WAKER_WAITED_ON_SAME_FUTEX;
            waits->waker_work_ns = waker->futexes[i].work_ns;
        }
    }
}

// Uses the second-longest wait, to ignore one outlier such as a join.
static __always_inline void take_turn(struct thread_waits *waits, __u64 end_ns, __u64 wait_ns) {
    const __u64 until_ns = end_ns + TURN_MEMORY * wait_ns;
    if (until_ns > waits->turn_until_ns[0]) {
        waits->turn_until_ns[1] = waits->turn_until_ns[0];
        waits->turn_until_ns[0] = until_ns;
    } else if (until_ns > waits->turn_until_ns[1]) {
        waits->turn_until_ns[1] = until_ns;
    }
}

static __always_inline bool has_waker_taken_turns(const struct thread_waits *waits, __u64 end_ns,
                                                  __u64 wait_ns) {
    return waits->waker_turn_until_ns >= end_ns + wait_ns / 2;
}

// Puts the futex first, and forgets the one that was waited on longest ago.
static __always_inline void remember_futex(struct thread_waits *waits, __u64 futex, __u64 work_ns) {
    struct known_futex moved = {futex, work_ns};
#pragma unroll
    for (int i = 0; i < FUTEXES_KEPT; i++) {
        const struct known_futex next = waits->futexes[i];
        waits->futexes[i] = moved;
        if (next.address == futex)
            break;
        moved = next;
    }
}

// A semaphore that its holder takes again at once is gone by the time that the woken thread runs.
static __always_inline bool keeps_losing_races(struct thread_waits *waits,
                                               const struct sleeper *sleeper) {
    const __u64 futex = futex_of(sleeper);
    __u32 word = 0;
    const bool lost = futex && !bpf_probe_read_user(&word, sizeof(word), (void *)sleeper->first) &&
                      word == sleeper->third;
    if (futex != waits->futexes[0].address || !lost)
        waits->lost_races = 0;
    waits->lost_races += lost && waits->lost_races < RACES_OF_A_LOCK;
    return waits->lost_races >= RACES_OF_A_LOCK;
}

// So is a thread at the head of the queue of an unfair lock; but also a worker with tiny jobs.
static __always_inline bool keeps_waking_in_vain(struct thread_waits *waits, __u32 cpu_ns,
                                                 __u64 futex) {
    const bool was_in_vain = futex == waits->futexes[0].address && !waits->has_woken &&
                             waits->note.waker.facts & WAKER_REPEATED &&
                             cpu_ns - waits->last_cpu_ns < VAIN_CPU_NS;
    waits->last_cpu_ns = cpu_ns;
    waits->has_woken = false;
    waits->vain_wakes = was_in_vain ? waits->vain_wakes + (waits->vain_wakes < RACES_OF_A_LOCK) : 0;
    waits->has_raced |= waits->vain_wakes == RACES_OF_A_LOCK;
    return waits->vain_wakes == RACES_OF_A_LOCK;
}

static __always_inline bool is_still_contending(const struct thread_waits *waits, __u64 futex,
                                                __u64 now_ns) {
    return futex == waits->contended_futex && now_ns < waits->contended_until_ns;
}

// The evidence about one wait.
enum turn_sign {
    BRINGS_WORK = 1 << 0,  // the waker was given work while this thread slept
    HAS_QUEUED = 1 << 1,   // the waker has waited likewise
    IN_VAIN = 1 << 2,
    OUTRUN = 1 << 3,  // by a waker like itself
};

__noinline __u32 read_signs(__u32 thread_id, const struct sleeper *sleeper, __u64 end_ns,
                            __u64 wait_ns) {
    struct thread_waits *waits = entry(&thread_waits, thread_id);
    if (!waits || !sleeper)
        return 0;
    struct waker *waker = &waits->note.waker;
    if (keeps_losing_races(waits, sleeper) && !(waker->facts & WAKER_WAITED_ON_SAME_FUTEX)) {
        waker->facts |= WAKER_WAITED_ON_SAME_FUTEX;
        waits->waker_work_ns = 0;
    }
    __u32 signs = waits->waker_work_ns > end_ns - wait_ns ? BRINGS_WORK : 0;
    if (waker->facts & (WAKER_WAITED_ON_SAME_FUTEX | WAKER_JUST_LOST_RACES) ||
        has_waker_taken_turns(waits, end_ns, wait_ns))
        signs |= HAS_QUEUED;
    if (keeps_waking_in_vain(waits, sleeper->cpu_ns, futex_of(sleeper)))
        signs |= waker->facts & (WAKER_ONCE_LOST_RACES | WAKER_HAS_SAME_NAME) ? IN_VAIN | OUTRUN
                                                                              : IN_VAIN;
    return signs;
}

// Where each thread parks on a word of its own. A pool's workers wake each other too, but only
// after an outsider has brought work.
__noinline int is_turn_at(const struct sleeper *sleeper, __u32 facts, __u32 signs, __u64 end_ns,
                          __u64 wait_ns) {
    struct wait_place *place = sleeper ? place_of(sleeper->pool, depth_of(sleeper->sp)) : NULL;
    if (!place)
        return false;
    const bool by_same_depth = facts & WAKER_WAITED_AT_SAME_DEPTH;
    const bool by_same_name = facts & WAKER_HAS_SAME_NAME;
    const bool may_be_work = by_same_depth ? place->fed_ns > end_ns - wait_ns : signs & BRINGS_WORK;
    if (!(signs & OUTRUN) && (!(signs & HAS_QUEUED) || may_be_work)) {
        if (!by_same_depth && !by_same_name && !(signs & IN_VAIN))
            vote(place, false, end_ns);
        if (by_same_depth && place->votes >= MOST_VOTES / 2 && is_recent(place->voted_ns, end_ns))
            return true;
        return rule_of_place(sleeper->pool, depth_of(sleeper->sp), by_same_name, end_ns) ==
               RULE_TURN;
    }
    vote(place, true, end_ns);
    if (place->votes <= 0)
        return false;
    place->speaks_for_all |= signs & OUTRUN || by_same_name;
    struct wait_place *pool = place_of(sleeper->pool, WHOLE_POOL);
    if (pool) {
        pool->voted_ns = end_ns;
        pool->speaks_for_all |= signs & OUTRUN && by_same_name;
    }
    return true;
}

// A runtime that wakes a thread by way of others loses some of the evidence.
static __always_inline bool is_usual_in_pool(__u64 pool_id, bool is_turn, __u64 now_ns) {
    struct wait_place *pool = place_of(pool_id, WHOLE_POOL);
    if (pool)
        count_vote(pool, is_turn, now_ns);
    return pool && pool->votes > 0;
}

// For a wait on a futex or a semaphore that a task has just ended.
__noinline __u32 judge_turn(__u32 thread_id, const struct sleeper *sleeper, __u64 end_ns,
                            __u64 wait_ns) {
    const __u32 signs = read_signs(thread_id, sleeper, end_ns, wait_ns);
    struct thread_waits *waits = entry(&thread_waits, thread_id);
    if (!waits || !sleeper)
        return NO_RULE;
    const __u32 facts = waits->note.waker.facts;
    bool is_turn = !(signs & BRINGS_WORK) && signs & (HAS_QUEUED | OUTRUN);
    if (is_plain_park(sleeper)) {
        if (sleeper->own_name)
            is_turn = is_usual_in_pool(sleeper->pool, is_turn, end_ns);
        waits->relayed_at_sleep = sleeper->sleeps;
        waits->work_ns = 0;
    } else if (!(facts & WAKER_WAITED_ON_SAME_FUTEX)) {
        is_turn = is_turn_at(sleeper, facts, signs, end_ns, wait_ns);
    }
    waits->places[depth_of(sleeper->sp) % PLACES_KEPT] = depth_of(sleeper->sp);
    take_turn(waits, end_ns, wait_ns);
    if (is_turn) {
        waits->contended_futex = futex_of(sleeper);
        waits->contended_until_ns = end_ns + CONTENTION_MEMORY_NS;
    } else {
        waits->work_ns = signs & BRINGS_WORK ? waits->waker_work_ns : signs & IN_VAIN ? 0 : end_ns;
    }
    remember_futex(waits, futex_of(sleeper), is_turn ? 0 : waits->work_ns);
    return is_turn ? RULE_TURN : waits->work_ns ? RULE_PARKED : RULE_FUTEX;
}
