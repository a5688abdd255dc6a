// Tells a lock from a queue of work, where both park a thread on a futex or wake it by a signal.
//
// Threads that share a lock take turns: each is woken by one that has itself waited, on the same
// futex or for about as long. A worker is woken by a thread that waits in no such way, or that was
// itself given work while the worker slept.
#pragma once

#include "wait_places.bpf.h"
#include "wait_rules.bpf.h"

enum {
    FUTEX_WAIT = 0,
    FUTEX_LOCK_PI = 6,
    FUTEX_LOCK_PI2 = 13,
    FUTEX_COMMAND_MASK = 0x7f,
    FUTEX_OWNER_MASK = 0x3fffffff,
    MUTEX_CONTENDED = 2,
    OWN_FRAMES_BYTES = 4096,
    // A thread counts as one that takes turns for this many times the length of a wait. The waits
    // of those that it wakes may be twice what is left of that.
    TURN_MEMORY = 4,
    RACES_OF_A_LOCK = 3,
    VAIN_CPU_NS = 100000,  // enough to spin on a lock for a while
};

// A condition variable has two neighbouring words, which it uses by turns.
static __always_inline __u64 futex_of(struct pt_regs *regs, __u32 call) {
    return class_of(call) == CLASS_FUTEX ? saved_argument(regs, call, 0) & ~7ULL : 0;
}

static __always_inline bool is_mutex(struct pt_regs *regs, __u32 call) {
    const __u32 command = saved_argument(regs, call, 1) & FUTEX_COMMAND_MASK;
    const __u32 value = saved_argument(regs, call, 2);
    if (class_of(call) != CLASS_FUTEX)
        return false;
    if (command != FUTEX_WAIT)
        return command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2;
    // musl's condition variables wait like a mutex, but on a word in their own frame.
    if (value == MUTEX_CONTENDED)
        return saved_argument(regs, call, 0) - regs->sp >= OWN_FRAMES_BYTES;
    return value >> 31 && value & FUTEX_OWNER_MASK && value != ~0U;  // waiters, and an owner
}

__noinline __u64 identify_futex(__u64 address, __u32 process_id, __u32 desk_id) {
    const struct process_slot *process = entry(&processes, process_id);
    struct desk *desk = entry(&desks, desk_id);
    if (!process || !desk)
        return OBJECT_NONE;
    const __u64 id = object_id(mix(mix(address, process->start_ns), process->pid));
    if (is_named(id))
        return id;
    desk->letter.kind = LETTER_FUTEX;
    desk->letter.size = 0;
    desk->letter.futex = (struct futex_facts){address, process->pid};
    return send_name(desk_id, id);
}

// At the wake-up: copies what the sleeper's return needs to know of the thread that wakes it.
static __always_inline void note_turn(struct thread_waits *waits, struct thread_waits *waker,
                                      __u32 tid, __u32 sleeps, __u8 depth, __u64 futex) {
    waits->waker_work_ns = waker->work_ns;
    waits->waker_turn_until_ns = waker->turn_until_ns[1];
    waits->relayed_until_ns = waker->turn_until_ns[1];
    if (waker->relayed_at_sleep == sleeps && waker->relayed_until_ns > waker->turn_until_ns[1])
        waits->waker_turn_until_ns = waker->relayed_until_ns;
    if (waker->last_woken_tid == tid)
        waits->note.waker.facts |= WAKE_AGAIN;
    waker->last_woken_tid = tid;
    if (waker->places[depth % PLACES_KEPT] == depth)
        waits->note.waker.facts |= WAKE_BY_NEIGHBOUR;
    if (waker->has_raced)
        waits->note.waker.facts |= WAKE_BY_RACER;
    if (waker->vain_wakes >= RACES_OF_A_LOCK && !waker->has_woken)
        waits->note.waker.facts |= WAKE_BY_WINNER;
    waker->has_woken = true;
#pragma unroll
    for (int i = 0; i < FUTEXES_KEPT; i++) {
        if (futex && waker->futexes[i].address == futex) {
            waits->note.waker.facts |= WAKE_BY_FELLOW;
            waits->waker_work_ns = waker->futexes[i].work_ns;
        }
    }
}

// One long wait, as for threads to finish, makes no habit. So the second longest is what counts.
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
static __always_inline bool keeps_losing_races(struct thread_waits *waits, struct pt_regs *regs,
                                               __u32 call, __u64 futex) {
    __u32 word = 0;
    const bool lost =
        futex && !bpf_probe_read_user(&word, sizeof(word), (void *)saved_argument(regs, call, 0)) &&
        word == (__u32)saved_argument(regs, call, 2);
    if (futex != waits->futexes[0].address || !lost)
        waits->lost_races = 0;
    waits->lost_races += lost && waits->lost_races < RACES_OF_A_LOCK;
    return waits->lost_races >= RACES_OF_A_LOCK;
}

// So is a thread at the head of the queue of an unfair lock; but also a worker with tiny jobs.
static __always_inline bool keeps_waking_in_vain(struct thread_waits *waits, __u32 cpu_ns,
                                                 __u64 futex) {
    const bool was_in_vain = futex == waits->futexes[0].address && !waits->has_woken &&
                             waits->note.waker.facts & WAKE_AGAIN &&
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

// Go parks its threads so, all at one place. It wakes one by way of another.
static __always_inline bool is_plain_park(struct pt_regs *regs, __u32 call) {
    return class_of(call) == CLASS_FUTEX &&
           (saved_argument(regs, call, 1) & FUTEX_COMMAND_MASK) == FUTEX_WAIT &&
           (__u32)saved_argument(regs, call, 2) == 0;
}

// The evidence about one wait.
struct turn {
    bool brings_work;  // the waker was given work while this thread slept
    bool has_queued;   // the waker has waited likewise
    bool is_in_vain;
    bool is_outrun;  // by a waker like itself
};

// Where each thread parks on a word of its own. A pool's workers wake each other too, but only
// after an outsider has brought work.
static __always_inline bool is_turn_at(struct task_struct *task, __u32 depth, __u32 facts,
                                       struct turn turn, __u64 end_ns, __u64 wait_ns) {
    struct wait_place *place = place_of(task, depth);
    if (!place)
        return false;
    const bool by_neighbour = facts & WAKE_BY_NEIGHBOUR;
    const bool may_be_work = by_neighbour ? place->fed_ns > end_ns - wait_ns : turn.brings_work;
    if (!turn.is_outrun && (!turn.has_queued || may_be_work)) {
        if (!by_neighbour && !(facts & WAKE_BY_NAMESAKE) && !turn.is_in_vain)
            vote(place, false, end_ns);
        if (facts & WAKE_BY_NAMESAKE && !place->fed_ns && is_pool_contending(task, end_ns))
            return true;
        return (by_neighbour && place->votes >= MOST_VOTES / 2 &&
                is_recent(place->voted_ns, end_ns)) ||
               is_at_contended_place(task, depth, end_ns);
    }
    vote(place, true, end_ns);
    if (place->votes <= 0)
        return false;
    place->speaks_for_all |= turn.is_outrun || facts & WAKE_BY_NAMESAKE;
    struct wait_place *pool = place_of(task, WHOLE_POOL);
    if (pool) {
        pool->voted_ns = end_ns;
        pool->speaks_for_all |= turn.is_outrun && facts & WAKE_BY_NAMESAKE;
    }
    return true;
}

// A runtime that wakes a thread by way of others loses some of the evidence.
static __always_inline bool is_usual_in_pool(struct task_struct *task, bool is_turn, __u64 now_ns) {
    struct wait_place *pool = place_of(task, WHOLE_POOL);
    if (pool)
        count_vote(pool, is_turn, now_ns);
    return pool && pool->votes > 0;
}

// For the running thread, whose wait on a futex or a semaphore has just been ended by a task.
__noinline __u32 judge_turn(__u32 thread_id, __u64 end_ns, __u64 wait_ns) {
    struct thread_waits *waits = entry(&thread_waits, thread_id);
    if (!waits)
        return NO_RULE;
    struct task_struct *task = bpf_get_current_task_btf();
    struct pt_regs *regs = registers_of(task);
    struct waker *waker = &waits->note.waker;
    const __u64 futex = futex_of(regs, waits->note.call);
    const bool is_in_vain = keeps_waking_in_vain(waits, task->se.sum_exec_runtime, futex);
    if (keeps_losing_races(waits, regs, waits->note.call, futex) &&
        !(waker->facts & WAKE_BY_FELLOW)) {
        waker->facts |= WAKE_BY_FELLOW;
        waits->waker_work_ns = 0;
    }
    const struct turn turn = {
        .brings_work = waits->waker_work_ns > end_ns - wait_ns,
        .has_queued = waker->facts & (WAKE_BY_FELLOW | WAKE_BY_WINNER) ||
                      has_waker_taken_turns(waits, end_ns, wait_ns),
        .is_in_vain = is_in_vain,
        .is_outrun = is_in_vain && waker->facts & (WAKE_BY_RACER | WAKE_BY_NAMESAKE),
    };
    const bool is_plain = is_plain_park(regs, waits->note.call);
    bool is_turn = !turn.brings_work && (turn.has_queued || turn.is_outrun);
    if (!is_plain && !(waker->facts & WAKE_BY_FELLOW))
        is_turn = is_turn_at(task, depth_of(regs), waker->facts, turn, end_ns, wait_ns);
    else if (is_plain && has_own_name(task))
        is_turn = is_usual_in_pool(task, is_turn, end_ns);
    waits->places[depth_of(regs) % PLACES_KEPT] = depth_of(regs);
    waits->relayed_at_sleep = is_plain ? task->nvcsw : 0;
    take_turn(waits, end_ns, wait_ns);
    if (is_turn) {
        waits->contended_futex = futex;
        waits->contended_until_ns = end_ns + CONTENTION_MEMORY_NS;
        waits->work_ns = is_plain ? 0 : waits->work_ns;
    } else if (turn.brings_work || !is_in_vain) {
        waits->work_ns = turn.brings_work ? waits->waker_work_ns : end_ns;
    } else {
        waits->work_ns = 0;
    }
    remember_futex(waits, futex, is_turn ? 0 : waits->work_ns);
    return is_turn ? RULE_TURN : waits->work_ns ? RULE_PARKED : RULE_FUTEX;
}
