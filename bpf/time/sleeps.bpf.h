// Counts the targets' sleeps while the syscall probes count only in windows.
//
// A thread's sleep clock is the scheduler's clock, less the thread's time on a CPU and in a queue.
// Whoever counts a sleep moves `counted_ns` along that clock, so no part is counted twice. The
// probe on switches sees both ends of each sleep. Once the budget has detached that one too,
// frequent censuses find the long sleeps and sample the short ones.
#pragma once

#include "time_rows.bpf.h"
#include "wait_counts.bpf.h"

// A sleep this long is never left to a sample, if that can be helped.
enum { LONG_SLEEP_NS = 1000000 };

ARRAY_MAP(thread_sleeps, struct thread_sleeps, 1, BPF_F_MMAPABLE);

static __always_inline __u64 awake_ns(const struct thread_slot *thread, struct task_struct *task) {
    const __u64 from_ns = thread->false_queue_from_ns;
    return task->se.sum_exec_runtime + (from_ns ? from_ns - 1 : runnable_ns(task)) -
           thread->false_queue_ns;
}

// For a task that is running, or as it was when it went to sleep.
static __always_inline __u64 sleep_clock_of(const struct thread_slot *thread,
                                            struct task_struct *task) {
    return off_cpu_clock(task) + task->se.sum_exec_runtime - awake_ns(thread, task);
}

// For a census. A lower bound: its own clock lags by up to a tick.
static __always_inline __u64 asleep_for(struct task_struct *task) {
    struct rq *rq = run_queue_of(task);
    struct rq *own = run_queue_of(bpf_get_current_task_btf());
    if (!rq || !own)
        return 0;
    return less_by(own->clock, task->se.exec_start + rq->clock - rq->clock_task);
}

// Returns how much that adds. It never goes back: another CPU's reading of a task can be torn, and
// until Linux 6.3 a task that changes CPU forgets when it last ran.
static __always_inline __u64 count_until(struct thread_sleeps *sleeps, __u64 clock_ns) {
    const __u64 from_ns = READ_ONCE(sleeps->counted_ns);
    const bool is_ours =
        (__s64)(clock_ns - from_ns) > 0 &&
        __sync_val_compare_and_swap(&sleeps->counted_ns, from_ns, clock_ns) == from_ns;
    return is_ours ? clock_ns - from_ns : 0;
}

__noinline int count_sleeps(__u32 thread_id, const struct sleep_note *note, __u64 ns, __u64 count,
                            __u32 writer) {
    struct thread_slot *thread = entry(&threads, thread_id);
    if (!thread || !note || !ns || !control.budget.counts_sleeps || thread->dormant)
        return 0;
    struct row *row = note->wait.call < CALL_COUNT ? time_row(thread_id, note->wait.call) : NULL;
    if (row) {
        __sync_fetch_and_add(&row->sums[TIME_ASLEEP_NS], ns);
        __sync_fetch_and_add(&row->sums[TIME_SLEEPS], count);
        struct use *use = entry(
            &uses, find_or_admit_time_use(thread->process, note->wait.call, note->object, writer));
        if (use)
            use->sums[TIME_ASLEEP_NS] += ns;
    }
    if (!settings.waits)
        return 0;
    add_to_state(thread, state_of_rule(note->wait.rule), ns);
    return record_waits(thread_id, thread, &note->wait, ns, count, writer);
}

// What a look at a thread shows.
struct sleep_reading {
    __u64 clock_ns;  // its sleep clock, without any sleep that it is in now
    __u32 ended;
    __u32 writer;
};

// A census finds every sleep that lasts from one to the next, and that one counts for itself. Any
// other was found by chance, in proportion to its length, and stands for those that were not.
__noinline int count_missed_sleeps(__u32 thread_id, const struct sleep_reading *now) {
    struct thread_sleeps *sleeps = entry(&thread_sleeps, thread_id);
    if (!sleeps || !now)
        return 0;
    __u64 others = now->ended - sleeps->ended;
    const __u64 head_ns = count_until(sleeps, sleeps->found_ns);
    __u64 ns = count_until(sleeps, now->clock_ns);
    if (!sleeps->typical_ns && !sleeps->was_sought)
        sleeps->typical_ns = ns / (others ?: 1);
    if (sleeps->began_ns) {
        const __u64 tail_ns = less_by(ns, --others * sleeps->typical_ns);
        const __u64 length_ns = less_by(sleeps->found_ns, sleeps->began_ns) + tail_ns;
        const bool is_sample =
            sleeps->found_ns && !sleeps->was_sought && length_ns < control.census_gap_ns;
        if (!sleeps->present.wait.rule)
            sleeps->present.wait.rule = RULE_UNSEEN;
        if (is_sample && others) {
            count_sleeps(thread_id, &sleeps->typical, head_ns, 0, now->writer);
            others++;
        } else {
            count_sleeps(thread_id, &sleeps->present, head_ns + tail_ns, 1, now->writer);
            ns -= tail_ns;
        }
        if (is_sample) {
            sleeps->typical = sleeps->present;
            sleeps->typical_ns = (head_ns + (others ? ns : tail_ns)) / (others ?: 1);
        }
    } else {
        sleeps->typical_ns = ns / (others ?: 1);
    }
    // The sample stands for their time. Its kind may have more or fewer sleeps in that time.
    const __u64 like_ns = sleeps->typical.like_ns;
    if (like_ns && others > 1)
        others = (ns + like_ns / 2) / like_ns;
    return count_sleeps(thread_id, &sleeps->typical, ns, others, now->writer);
}

// Brings the count up to a thread's last sleep that has ended. `ended` is how many have.
static __always_inline void catch_up_to(__u64 clock_ns, __u32 thread_id,
                                        const struct thread_slot *thread,
                                        struct thread_sleeps *sleeps, struct task_struct *task,
                                        __u32 ended, enum use_writer writer) {
    const struct sleep_reading now = {clock_ns, ended, writer};
    if (unlikely(!sleeps->counted_ns)) {
        const bool is_followed_from_birth =
            !thread->usage_base[USAGE_CPU_NS] && task->start_time >= control.counting_since_ns;
        sleeps->ended = is_followed_from_birth ? 0 : ended;
        sleeps->counted_ns = task->start_time + control.clock_offset_ns;
        sleeps->typical.wait = (struct wait_note){.rule = RULE_UNSEEN, .call = CALL_NONE};
    }
    const __s32 missed = (__s32)(ended - sleeps->ended);
    if (unlikely(missed > 0) && !sleeps->is_stale)
        count_missed_sleeps(thread_id, &now);
    // Time that is stolen from a running thread moves the clock too, and is no sleep.
    count_until(sleeps, now.clock_ns);
    sleeps->ended = ended;
    sleeps->is_stale = sleeps->was_sought = false;
    sleeps->began_ns = sleeps->found_ns = 0;
}

static __always_inline void catch_up(__u32 thread_id, const struct thread_slot *thread,
                                     struct thread_sleeps *sleeps, struct task_struct *task,
                                     __u32 ended, enum use_writer writer) {
    catch_up_to(sleep_clock_of(thread, task), thread_id, thread, sleeps, task, ended, writer);
}

// The switch that ends a task counts as one more sleep.
static __always_inline void count_last_sleeps(__u32 thread_id, const struct thread_slot *thread,
                                              struct task_struct *task) {
    struct thread_sleeps *sleeps = settings.budgeted ? entry(&thread_sleeps, thread_id) : NULL;
    if (!sleeps)
        return;
    catch_up(thread_id, thread, sleeps, task, task->nvcsw - 1, WRITER_FREE);
    count_sleeps(thread_id, &sleeps->typical, sleeps->pooled_ns, 0, WRITER_FREE);
}
