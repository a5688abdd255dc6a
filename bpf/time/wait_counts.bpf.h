// Counts waits that have been judged. See wait_abi.h.
#pragma once

#include "thread_waits.h"
#include "use_cache.bpf.h"

enum { LONG_RUN_NS = 5000000, REMEMBERED_WAITS = 16 };

ARRAY_MAP(thread_waits, struct thread_waits, 1, BPF_F_MMAPABLE);

static __always_inline bool takes_descriptor(__u32 class) {
    return class >= CLASS_DESCRIPTOR && class != CLASS_FORK;
}

static __always_inline struct past_wait *past_of(struct thread_waits *waits, __u32 class) {
    if (is_futex(class))
        return &waits->past[PAST_FUTEX];
    return &waits->past[is_poll(class) ? PAST_POLL : PAST_OTHER];
}

// Returns the lengths of the latest waits, added up.
static __always_inline __u64 add_to_latest(__u64 *latest_ns, __u64 ns) {
    return *latest_ns = *latest_ns - *latest_ns / REMEMBERED_WAITS + ns;
}

// A census meets a wait in proportion to its length, so that is how one is drawn for it to go by.
static __always_inline bool wins_draw(__u64 latest_ns, __u64 ns) {
    return (mix(latest_ns, ns) & 1023) * latest_ns <= 1024 * ns;
}

// Under a budget few are seen, and one stands for seconds. So a poll must be of the usual kind.
static __always_inline void remember_wait(struct thread_waits *waits, const struct wait_note *note,
                                          __u64 whole_ns) {
    struct past_wait *past = past_of(waits, class_of(note->call));
    const __u64 all_ns = add_to_latest(&past->drawn_from_ns, whole_ns);
    if (past == &waits->past[PAST_POLL]) {
        const bool is_held = state_of_rule(note->rule) == STATE_HELD;
        waits->held_polls_ns += (is_held ? whole_ns : 0) - waits->held_polls_ns / REMEMBERED_WAITS;
        waits->polls++;
        // Where signals end some, the socket tells a census which are for the next request.
        const __u64 signalled_ns =
            add_to_latest(&waits->signalled_polls_ns, note->rule == RULE_SIGNAL ? whole_ns : 0);
        if (note->rule == RULE_REQUEST && REMEMBERED_WAITS * signalled_ns > all_ns)
            return;
        if (is_held)
            waits->was_held_by_tcp =
                cause_of_rule(note->rule) == CAUSE_NETWORK &&
                (note->waker.facts & WAKER_IN_SOFTIRQ || note->waker.kind == WAKER_INTERRUPT);
        if (is_held != (2 * waits->held_polls_ns > all_ns))
            return;
    }
    const bool is_first_signal = note->rule == RULE_SIGNAL && past->note.rule == RULE_REQUEST;
    if (!is_first_signal && !wins_draw(all_ns, whole_ns))
        return;
    past->note = *note;
    past->ns = whole_ns;
}

// A census may copy a note just as the thread's own CPU clears it, and no reader takes a wait that
// has no rule.
static __always_inline __u64 key_of_wait(const struct wait_note *note) {
    return make_row_key(ROW_WAIT, READ_ONCE(note->rule) ?: RULE_UNSEEN, (__u16)note->call);
}

static __always_inline __u64 tag_of_wait(__u32 process, const struct wait_note *note) {
    const __u64 *name = (const __u64 *)note->waker.comm;
    const __u64 who = mix(name[0] + note->waker.kind, name[1] + note->waker.pid);
    return tag_of(process, key_of_wait(note), note->object ^ who);
}

// Returns its place, or NO_USE.
__noinline __u32 find_or_admit_wait(__u32 process, const struct wait_note *note, __u32 writer) {
    if (!note)
        return NO_USE;
    const __u64 tag = tag_of_wait(process, note);
    const __u32 index = place_for_writer(tag, writer);
    return find_or_admit(index, tag, process, key_of_wait(note), note->object, &note->waker);
}

static __always_inline void add_to_state(struct thread_slot *thread, __u32 state, __u64 ns) {
    if (state == STATE_HELD)
        thread->usage[USAGE_HELD_NS] += ns;
    else if (state == STATE_IDLE)
        thread->usage[USAGE_IDLE_NS] += ns;
    else
        thread->usage[USAGE_UNKNOWN_NS] += ns;
}

static __always_inline void note_verdict(struct thread_slot *thread, const struct wait_note *note) {
    thread->judged =
        (struct judged_wait){note->rule, note->call, tag_of_waker(&note->waker), note->object};
}

// `ns` is the part of `whole_ns` that no census has booked. Returns whether a use is to have it
// too.
static __always_inline bool add_to_account(struct thread_slot *thread, struct thread_waits *waits,
                                           const struct wait_note *note, __u64 ns, __u64 whole_ns) {
    remember_wait(waits, note, whole_ns);
    // Windows only supply verdicts for the sleeps that sleeps.bpf.h counts.
    if (settings.budgeted && control.budget.counts_sleeps)
        return false;
    note_verdict(thread, note);
    add_to_state(thread, state_of_rule(note->rule), ns);
    return true;
}

static __always_inline int add_waits_to_use(struct use *use, __u64 ns, __u64 count) {
    use->sums[USE_WAIT_NS] += ns;
    use->sums[USE_COUNT] += count;
    return 0;
}

static __always_inline int record_waits(__u32 thread_id, const struct thread_slot *thread,
                                        const struct wait_note *note, __u64 ns, __u64 count,
                                        __u32 writer) {
    struct use *use = entry(&uses, find_or_admit_wait(thread->process, note, writer));
    if (likely(use))
        return add_waits_to_use(use, ns, count);
    // User space is behind with its messages. A row keeps the time, without object or waker.
    const __u32 id = row_id(thread_id, key_of_wait(note));
    struct row *row = entry(&rows, id);
    if (id && row) {
        __sync_fetch_and_add(&row->sums[USE_WAIT_NS], ns);
        __sync_fetch_and_add(&row->sums[USE_COUNT], count);
    }
    return 0;
}

__noinline int count_wait(__u32 thread_id, const struct wait_note *note, __u64 ns, __u64 whole_ns,
                          __u32 writer) {
    struct thread_slot *thread = entry(&threads, thread_id);
    struct thread_waits *waits = entry(&thread_waits, thread_id);
    if (!thread || !waits || !note || !add_to_account(thread, waits, note, ns, whole_ns))
        return 0;
    return record_waits(thread_id, thread, note, ns, 1, writer);
}

// It leaves out a sleep that the task has not yet run after.
static __always_inline struct sleep_clock read_sleep_clock(const struct thread_slot *thread,
                                                           struct task_struct *task) {
    struct rq *rq = run_queue_of(task);
    const __u64 common_ns = off_cpu_clock(task) - runnable_ns(task) + thread->false_queue_ns;
    return (struct sleep_clock){(__u64)rq, common_ns - (rq ? rq->clock - rq->clock_task : 0),
                                common_ns};
}

// The length of the sleep that followed the reading in `waits`. Time that is stolen during a sleep
// is part of it, but cannot be told from what was stolen since. It counts if this reading
// `is_prompt`.
static __always_inline __u64 slept_since(const struct thread_slot *thread,
                                         const struct thread_waits *waits, struct task_struct *task,
                                         bool is_prompt) {
    const struct sleep_clock now = read_sleep_clock(thread, task);
    const __u64 common_ns = clamp_to((__s64)(now.common_ns - waits->clock.common_ns),
                                     bpf_ktime_get_ns() - task->start_time);
    return is_prompt || now.run_queue != waits->clock.run_queue
               ? common_ns
               : clamp_to((__s64)(now.own_ns - waits->clock.own_ns), common_ns);
}

// What a task that is in no call waits for: its exit, or a page.
static __always_inline __u64 object_outside_calls(const struct thread_slot *thread,
                                                  struct task_struct *task) {
    if (!settings.io || is_worker(task) || task->__state & TASK_STOPPED)
        return OBJECT_NONE;
    if (task->flags & PF_EXITING)
        return OBJECT_EXIT;
    if (saved_syscall_nr((struct pt_regs *)bpf_task_pt_regs(task)) >= 0)
        return OBJECT_NONE;
    return thread->fault_object ?: OBJECT_MEMORY;  // under a budget, of the last that was seen
}

// Counts the last wait outside any call, once the task has run after it. In a run of faults, each
// takes the time that was stolen from the next.
static __always_inline void count_outside_wait(__u32 thread_id, const struct thread_slot *thread,
                                               struct thread_waits *waits, struct task_struct *task,
                                               __u32 generation, enum use_writer writer,
                                               bool another_ends) {
    if (waits->ended.call != CALL_NONE ||
        __sync_lock_test_and_set(&waits->ended_generation, 0) != generation || !generation)
        return;
    const bool has_run_long = (__u32)task->se.sum_exec_runtime - waits->clock_cpu_ns > LONG_RUN_NS;
    const __u64 ns = slept_since(thread, waits, task, another_ends && !has_run_long);
    count_wait(thread_id, &waits->ended, less_by(ns, waits->outside_booked_ns), ns, writer);
    waits->outside_booked_ns = 0;
    waits->ended.rule = NO_RULE;
}
