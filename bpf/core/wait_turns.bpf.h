// Tells a lock from a queue of work, where both park a thread on a futex or wake it by a signal.
//
// Threads that share a lock take turns: each is woken by one that has itself waited, on the same
// futex or for about as long. A worker is woken by a thread that waits in no such way, or that was
// itself given work while the worker slept.
#pragma once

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
    CONTENTION_MEMORY_NS = 1000000000,
    RACES_OF_A_LOCK = 3,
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
static __always_inline void note_turn(struct thread_waits *waits, const struct thread_waits *waker,
                                      __u64 futex) {
    waits->waker_work_ns = waker->work_ns;
    waits->waker_turn_until_ns = waker->turn_until_ns[1];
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
    waits->lost_races += lost;
    return waits->lost_races >= RACES_OF_A_LOCK;
}

static __always_inline bool is_still_contending(const struct thread_waits *waits, __u64 futex,
                                                __u64 now_ns) {
    return futex == waits->contended_futex && now_ns < waits->contended_until_ns;
}

// For the running thread, whose wait on a futex or a semaphore has just been ended by a task.
__noinline __u32 judge_turn(__u32 thread_id, __u64 end_ns, __u64 wait_ns) {
    struct thread_waits *waits = entry(&thread_waits, thread_id);
    if (!waits)
        return NO_RULE;
    struct pt_regs *regs = registers_of(bpf_get_current_task_btf());
    const __u64 futex = futex_of(regs, waits->note.call);
    if (keeps_losing_races(waits, regs, waits->note.call, futex))
        waits->note.waker.facts |= WAKE_BY_FELLOW;
    const bool brings_work =
        waits->waker_work_ns > end_ns - wait_ns && waits->lost_races < RACES_OF_A_LOCK;
    const bool is_turn = !brings_work && (waits->note.waker.facts & WAKE_BY_FELLOW ||
                                          has_waker_taken_turns(waits, end_ns, wait_ns));
    // An unfair lock's holder wakes the next in line again and again, without waiting itself.
    const bool is_held = is_turn || (!brings_work && waits->waker_tid == waits->contender_tid &&
                                     is_still_contending(waits, futex, end_ns));
    take_turn(waits, end_ns, wait_ns);
    if (is_turn) {
        waits->contended_futex = futex;
        waits->contended_until_ns = end_ns + CONTENTION_MEMORY_NS;
        waits->contender_tid = waits->waker_tid;
    }
    if (!is_held)
        waits->work_ns = brings_work ? waits->waker_work_ns : end_ns;
    remember_futex(waits, futex, is_held ? 0 : waits->work_ns);
    return is_held ? RULE_TURN : RULE_PARKED;
}
