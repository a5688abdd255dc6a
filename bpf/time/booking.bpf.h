// Waits in progress. A census books what a call has waited so far, and the call's return adds only
// the rest, so the wait falls in the spans where it happened and they still add up.
//
// The two may run at once on different CPUs. A return swaps each of the thread's `booked_ns` for a
// value of its own, and the census books by compare-and-swap, so exactly one of them counts a part.
#pragma once

#include "maps.bpf.h"

#define NOTHING_BOOKED (1ULL << 63)

struct wait {
    __u64 ns[WAIT_PARTS];
};

static __always_inline __u64 amount_booked(__u64 word) {
    return word & NOTHING_BOOKED ? 0 : word;
}

static __always_inline void mark_schedule(struct sched_mark *mark, struct task_struct *task) {
    mark->switches = switches_of(task);
    mark->off_cpu_ns = off_cpu_clock(task);
    mark->runnable_ns = runnable_ns(task);
    mark->cpu_ns = task->se.sum_exec_runtime;
}

// For a thread whose calls the probes are not following: any call that it is in counts from now.
static __always_inline void mark_unfollowed(struct thread_slot *thread, struct task_struct *task,
                                            __u64 now_ns) {
    thread->in_flight.generation = 0;
    thread->in_flight.start_ns = now_ns;
    mark_schedule(&thread->in_flight.sched, task);
    thread->booked_ns[WAIT_BLOCKED] = thread->booked_ns[WAIT_RUNNABLE] = 0;
}

// Since Linux 6.12 a task can stay on a run queue for a while after it has gone to sleep. If it is
// moved to another CPU then, the kernel counts the whole sleep as a wait for that CPU. A task that
// is found asleep in that state has all of its next such wait taken for sleep.
static __always_inline void note_false_queueing(struct thread_slot *thread,
                                                struct task_struct *task) {
    if (unlikely(is_marked_as_queued(task)) && task->__state & TASK_ASLEEP &&
        !thread->false_queue_from_ns)
        thread->false_queue_from_ns = runnable_ns(task) + 1;
}

// It has to come before any other reading of the time in the queue.
static __always_inline void undo_false_queueing(struct thread_slot *thread,
                                                struct task_struct *task) {
    if (likely(!thread->false_queue_from_ns) || is_marked_as_queued(task))
        return;
    const __u64 from_ns = __sync_lock_test_and_set(&thread->false_queue_from_ns, 0);
    const __u64 ns = from_ns ? runnable_ns(task) + 1 - from_ns : 0;
    thread->false_queue_ns += ns;
    if (thread->in_flight.sched.runnable_ns < from_ns)
        thread->in_flight.sched.runnable_ns += ns;
}

static __always_inline struct wait split_wait(__s64 off_cpu_ns, __u64 elapsed_ns,
                                              const struct sched_mark *mark,
                                              struct task_struct *task) {
    const __u64 all_ns = clamp_to(off_cpu_ns, elapsed_ns);
    const __u64 queued_ns = clamp_to((__s64)(runnable_ns(task) - mark->runnable_ns), all_ns);
    return (struct wait){{[WAIT_BLOCKED] = all_ns - queued_ns, [WAIT_RUNNABLE] = queued_ns}};
}

// For a task that has the CPU again, or wants it.
static __always_inline struct wait wait_of_awake(const struct sched_mark *mark,
                                                 struct task_struct *task, __u64 elapsed_ns) {
    return split_wait((__s64)(off_cpu_clock(task) - mark->off_cpu_ns), elapsed_ns, mark, task);
}

// For a task that is asleep, or was when it was marked: the off-CPU clock stands still meanwhile.
static __always_inline struct wait wait_of_sleeper(const struct sched_mark *mark,
                                                   struct task_struct *task, __u64 elapsed_ns) {
    const __u64 cpu_ns = task->se.sum_exec_runtime - mark->cpu_ns;
    return split_wait((__s64)(elapsed_ns - cpu_ns), elapsed_ns, mark, task);
}

static __always_inline __u64 counted_part_of(const struct call_in_flight *flight, __u64 now_ns) {
    const __u64 start_ns = READ_ONCE(flight->start_ns);
    const __u64 since_ns =
        start_ns > control.counting_since_ns ? start_ns : control.counting_since_ns;
    return clamp_to((__s64)(now_ns - since_ns), ~0ULL);
}

// As the call returns: the part of its wait that no census has booked.
static __always_inline __u64 close_wait(struct thread_slot *thread, enum wait_part part, __u64 ns) {
    const __u64 closed = NOTHING_BOOKED | thread->in_flight.start_ns;
    const __u64 word = __sync_lock_test_and_set(&thread->booked_ns[part], closed);
    return clamp_to((__s64)(ns - amount_booked(word)), ns);
}

// For the census, which has read `before` ahead of anything else about the thread.
static __always_inline void book_wait(struct thread_slot *thread, struct task_struct *task,
                                      struct wait before) {
    const struct call_in_flight *flight = &thread->in_flight;
    struct unfinished_call *found = &thread->unfinished;
    const bool timed = READ_ONCE(flight->generation) == control.booking;
    barrier();
    const __u64 start_ns = READ_ONCE(flight->start_ns);
    found->timed = timed;
    found->call = timed ? flight->call : thread->asleep_in;
    found->elapsed_ns = counted_part_of(flight, control.census_ns);
    found->waited_ns = 0;
    if (found->call >= CALL_COUNT || thread->dormant ||
        (timed ? switches_of(task) == flight->sched.switches
               : thread->returned_in == control.booking))
        return;
    const struct wait wait = task->__state
                                 ? wait_of_sleeper(&flight->sched, task, found->elapsed_ns)
                                 : wait_of_awake(&flight->sched, task, found->elapsed_ns);
    barrier();
    if (READ_ONCE(flight->start_ns) != start_ns ||
        (READ_ONCE(flight->generation) == control.booking) != timed)
        return;
#pragma unroll
    for (int part = 0; part < WAIT_PARTS; part++) {
        const __u64 word = before.ns[part];
        const __u64 more_ns = clamp_to((__s64)(wait.ns[part] - amount_booked(word)), ~0ULL);
        const __u64 total_ns = amount_booked(word) + more_ns;
        if (__sync_val_compare_and_swap(&thread->booked_ns[part], word, total_ns) != word)
            continue;
        found->grown_ns[part] += more_ns;
        found->waited_ns += total_ns;
    }
}
