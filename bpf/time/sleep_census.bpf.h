// A census's part in sleeps.bpf.h.
#pragma once

#include "sleeps.bpf.h"

static __always_inline bool follows_switches(void) {
    return control.budget.has_switch_probes && control.budget.since_ns[GROUP_SWITCHES];
}

// Censuses are too dear to come as often as the tick. So the tick watches some of the threads that
// the last one met, and asks for the next when it finds one in a new sleep that is getting long.
enum { MOST_WATCHED = 64 };

struct watched_threads {
    __u64 looked_at_ns;
    __u64 count;
    struct {
        struct task_struct *task;
        __u64 known_sleep;  // its number
    } threads[MOST_WATCHED];
};

ARRAY_MAP(watched_threads, struct watched_threads, 1, 0);

// Returns whether there was room.
static __always_inline bool watch_thread(const struct thread_slot *thread, bool is_in_long_sleep,
                                         struct task_struct *task) {
    struct watched_threads *watched = entry(&watched_threads, 0);
    if (!watched || watched->count >= MOST_WATCHED)
        return false;
    const __u64 place = watched->count++ % MOST_WATCHED;
    watched->threads[place].task = (struct task_struct *)thread->task;
    watched->threads[place].known_sleep = is_in_long_sleep ? task->nvcsw : 0;
    return true;
}

static __always_inline void watch_after_census(__u32 thread_id, const struct thread_slot *thread,
                                               struct task_struct *task) {
    struct thread_sleeps *sleeps = entry(&thread_sleeps, thread_id);
    if (!sleeps)
        return;
    const bool is_long = sleeps->found_ns >= sleeps->began_ns + LONG_SLEEP_NS && task->__state;
    if (watch_thread(thread, is_long, task) && is_long && control.wants_census)
        sleeps->was_sought = true;
}

// The task may have been freed, which only makes the answer wrong.
__noinline int is_in_new_long_sleep(__u64 place, __u64 now_ns) {
    const struct watched_threads *watched = entry(&watched_threads, 0);
    if (!watched || place >= MOST_WATCHED || !bpf_core_field_exists(struct sched_entity, cfs_rq))
        return false;
    struct task_struct *task = watched->threads[place].task;
    if (BPF_CORE_READ(task, nvcsw) == watched->threads[place].known_sleep ||
        !(BPF_CORE_READ(task, __state) & TASK_ASLEEP))
        return false;
    struct rq *rq = BPF_CORE_READ(task, se.cfs_rq, rq);
    const __u64 began_ns = BPF_CORE_READ(task, se.exec_start) + BPF_CORE_READ(rq, clock) -
                           BPF_CORE_READ(rq, clock_task);
    return now_ns > began_ns + LONG_SLEEP_NS;
}

__noinline int watch_for_long_sleeps(void) {
    struct watched_threads *watched = entry(&watched_threads, 0);
    if (!watched || !control.budget.counts_sleeps || follows_switches() || control.wants_census)
        return 0;
    const __u64 start_ns = bpf_ktime_get_ns();
    if (start_ns < watched->looked_at_ns + 3 * LONG_SLEEP_NS)
        return 0;
    watched->looked_at_ns = start_ns;
    for (__u64 place = 0; place < MOST_WATCHED && place < watched->count; place++) {
        if (is_in_new_long_sleep(place, start_ns + control.clock_offset_ns)) {
            control.wants_census = true;
            post(MESSAGE_CENSUS_WANTED, 0, 0);
            break;
        }
    }
    return spend_since(GROUP_TICKS, start_ns);
}

// Run as a census begins. User space has just had this CPU's scheduler read its clock.
static __always_inline void time_census(void) {
    struct rq *rq = run_queue_of(bpf_get_current_task_btf());
    control.census_ns = bpf_ktime_get_ns();
    control.census_gap_ns = control.census_ns - control.last_census_ns;
    control.last_census_ns = control.census_ns;
    struct watched_threads *watched = entry(&watched_threads, 0);
    if (watched)
        watched->count = 0;
    if (rq)
        control.clock_offset_ns = rq->clock - control.census_ns;
}

static __always_inline __u64 sleep_clock_at_census(const struct thread_slot *thread,
                                                   struct task_struct *task) {
    return control.census_ns + control.clock_offset_ns - awake_ns(thread, task);
}

static __always_inline bool is_same_sleep(const struct thread_sleeps *sleeps,
                                          struct task_struct *task) {
    return sleeps->began_ns && sleeps->ended + 1 == (__u32)task->nvcsw && !is_on_cpu(task);
}

// Most threads are still in the sleep that the last census found, and need nothing more.
static __always_inline bool finds_same_sleep(__u32 thread_id, const struct thread_slot *thread,
                                             struct task_struct *task) {
    struct thread_sleeps *sleeps = entry(&thread_sleeps, thread_id);
    if (!sleeps || !sleeps->found_ns || !task->__state || !is_same_sleep(sleeps, task) ||
        (settings.waits && !sleeps->present.wait.rule))
        return false;
    const __u64 found_ns = sleep_clock_at_census(thread, task);
    const __u64 settles_ns = sleeps->began_ns + SETTLED_NS;
    if (sleeps->found_ns < settles_ns && found_ns >= settles_ns)
        return false;  // it can be judged better now
    sleeps->found_ns = found_ns;
    return true;
}

// The part of a sleep that has passed goes where booking.bpf.h would put it.
static __always_inline void book_sleep(struct thread_slot *thread, struct thread_waits *waits,
                                       const struct thread_sleeps *sleeps, __u64 ns) {
    const __u64 age_ns = less_by(sleeps->found_ns, sleeps->began_ns);
    if (thread->asleep_in < CALL_COUNT) {
        thread->unfinished.grown_ns[WAIT_BLOCKED] += ns;
        thread->unfinished.waited_ns =
            clamp_to((__s64)age_ns, control.census_ns - control.counting_since_ns);
    } else if (waits) {
        waits->found.outside_ns += ns;
    }
}

// Follows the census's note of what the thread is waiting for.
static __always_inline void follow_sleep(__u32 thread_id, struct thread_slot *thread,
                                         struct task_struct *task, bool is_counted) {
    struct thread_sleeps *sleeps = entry(&thread_sleeps, thread_id);
    struct thread_waits *waits = settings.waits ? entry(&thread_waits, thread_id) : NULL;
    if (!sleeps)
        return;
    if (!is_counted && !control.budget.has_switch_probes)
        sleeps->is_stale = true;  // until it can be caught up
    if (is_on_cpu(task)) {
        if (!task->__state && !follows_switches())
            catch_up(thread_id, thread, sleeps, task, task->nvcsw, WRITER_CENSUS);
        return;
    }
    if (task->__state & TASK_DEAD)
        return catch_up(thread_id, thread, sleeps, task, task->nvcsw - 1, WRITER_CENSUS);
    if (thread->asleep_in == CALL_NONE) {
        // The fields of a thread that waits for a CPU lack its last sleep, which ended as it
        // queued.
        const __u64 queued_ns = is_marked_as_queued(task) ? task->sched_info.last_queued : 0;
        if (queued_ns && !task->__state && !thread->false_queue_from_ns && !follows_switches())
            catch_up_to(queued_ns - awake_ns(thread, task), thread_id, thread, sleeps, task,
                        task->nvcsw, WRITER_CENSUS);
        return;
    }
    if (!is_same_sleep(sleeps, task)) {
        catch_up(thread_id, thread, sleeps, task, task->nvcsw - 1, WRITER_CENSUS);
        sleeps->present = (struct sleep_note){};
        sleeps->polled_fd = -1;
        sleeps->state_rule = NO_RULE;
        sleeps->began_ns = sleeps->counted_ns;
    }
    // With the probe on switches attached, the note is that one's to fill.
    if (!follows_switches()) {
        sleeps->present.wait = waits ? waits->found.note : (struct wait_note){};
        sleeps->present.like_ns = waits ? waits->found.like_ns : 0;
        sleeps->present.object = thread->asleep_on ?: sleeps->present.object;
    }
    sleeps->present.wait.call =
        thread->asleep_in < CALL_COUNT ? resumed_call(task, thread->asleep_in) : CALL_NONE;
    sleeps->found_ns = sleep_clock_at_census(thread, task);
    sleeps->is_stale = false;
    if (!is_counted)
        count_until(sleeps, sleeps->found_ns);
    else if (control.booking && !thread->dormant)
        book_sleep(thread, waits, sleeps, count_until(sleeps, sleeps->found_ns));
}
