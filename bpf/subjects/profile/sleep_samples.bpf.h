// Samples the stacks of sleeps. One is walked as its thread leaves the CPU, and gets its time and
// its verdict once it has ended.
//
// A census walks the long sleeps that were passed over, or began before the trace. Whatever it
// finds counts only for itself, so a rare long sleep is never left to chance.
#pragma once

#include "pace.bpf.h"
#include "request_in_hand.bpf.h"
#include "sleeps.bpf.h"
#include "stacks.bpf.h"

enum {
    SLEEP_SITES = 8,
    // A place that a thread sleeps at more often than this is sampled about this often.
    SITE_PERIOD_NS = 1000000,
    CENSUS_SLEEP_NS = 10000000,
};

struct sleep_site {
    __u64 tag;
    __u64 seen_ns;
    __u64 gap_ns;  // a moving average
};

// It has the same index as the thread's slot.
struct sampled_sleep {
    __u64 thread_start_ns;  // whose it is
    __u32 is_open;
    __u32 number;
    __u32 call;
    __u32 halvings;
    __u32 epoch;
    __u32 flags;       // of its stack
    __u64 cpu_ns;      // its thread's, as it began
    __u64 counted_ns;  // how far on the thread's sleep clock it has been reported
    struct sleep_site sites[SLEEP_SITES];
};

ARRAY_MAP(sampled_sleeps, struct sampled_sleep, 1, 0);
ARRAY_MAP(sleep_marks, struct sleep_marks, 1, BPF_F_MMAPABLE);

static __always_inline struct sampled_sleep *sampled_sleep_of(__u32 thread_id,
                                                              struct task_struct *task) {
    struct sampled_sleep *sleep = entry(&sampled_sleeps, thread_id);
    if (sleep && unlikely(sleep->thread_start_ns != task->start_time)) {
        sleep->thread_start_ns = task->start_time;
        sleep->is_open = false;
    }
    return sleep;
}

static __always_inline __u32 call_slept_in(struct task_struct *task) {
    return task->__state & TASK_STOPPED ? CALL_NONE : call_in_registers(task);
}

static __always_inline bool sees_switches(void) {
    return !settings.budgeted || control.budget.since_ns[GROUP_SWITCHES];
}

static __always_inline void open_sleep(struct sampled_sleep *sleep, struct thread_slot *thread,
                                       struct task_struct *task, __u32 halvings) {
    sleep->number = task->nvcsw;
    sleep->call = call_slept_in(task);
    sleep->halvings = halvings;
    sleep->cpu_ns = task->se.sum_exec_runtime;
    sleep->counted_ns = sleep_clock_of(thread, task);
    sleep->is_open = thread->needs_verdict = true;
}

static __always_inline void send_sleep_stack(struct walk *walk, __u32 thread_id,
                                             struct sampled_sleep *sleep,
                                             struct task_struct *task) {
    if (has_request_in_hand(thread_id, sleep->call, task->signal->live.counter == 1))
        walk->stack.flags |= STACK_HAS_REQUEST;
    walk->stack.sample =
        (struct sample_event){.kind = EVENT_ASLEEP, .thread = thread_id, .sleep = sleep->number};
    walk->stack.kernel_depth = 0;
    sleep->flags = walk->stack.flags;
    send_stack(walk);
}

static __always_inline bool take_verdict(struct sample_event *event, __u32 call,
                                         const struct wait_note *note) {
    if (!note->rule || note->call != call)
        return false;
    event->rule = note->rule;
    event->object = note->object;
    event->waker = tag_of_waker(&note->waker);
    return true;
}

// Reports `ns` more of the thread's sampled sleep.
__noinline int report_sleep(__u32 thread_id, __u64 ns, bool has_ended) {
    const struct sampled_sleep *sleep = entry(&sampled_sleeps, thread_id);
    const struct thread_slot *thread = entry(&threads, thread_id);
    const struct thread_waits *waits = entry(&thread_waits, thread_id);
    if (!sleep || !thread || !waits || !ns)
        return 0;
    struct sample_event event = {EVENT_SLEPT,
                                 thread_id,
                                 sleep->number,
                                 .ns = ns << (sleep->halvings % 64),
                                 .tid = thread->tid,
                                 .halvings = sleep->halvings,
                                 .is_unfinished = !has_ended && profile.is_closing};
    // A call may sleep again before it returns, and a poll is judged by the calls after it.
    if (!has_ended) {
        take_verdict(&event, sleep->call, &waits->found.note);
    } else if ((control.budget.counts_sleeps ||
                !(take_verdict(&event, sleep->call, &waits->ended) ||
                  (thread->calls_after_poll && take_verdict(&event, sleep->call, &waits->poll)))) &&
               thread->judged.call == (__u16)sleep->call) {
        event.rule = thread->judged.rule;
        event.object = thread->judged.object;
        event.waker = thread->judged.waker;
    }
    return send(&event, sizeof(event), false);
}

// For a task that has run since. `ended` is how many sleeps it has ended.
static __always_inline void close_sleep(__u32 thread_id, struct sampled_sleep *sleep,
                                        struct thread_slot *thread, struct task_struct *task,
                                        __u32 ended) {
    thread->needs_verdict = false;
    if (__sync_lock_test_and_set(&sleep->is_open, false) && ended == sleep->number &&
        sees_switches())
        report_sleep(thread_id,
                     clamp_to((__s64)(sleep_clock_of(thread, task) - sleep->counted_ns),
                              bpf_ktime_get_ns() - control.counting_since_ns),
                     true);
}

// How often the chance of sampling a sleep at this place is to be halved. The gaps between its
// sleeps foretell their length.
static __always_inline __u32 halvings_at_site(struct sampled_sleep *sleep, struct task_struct *task,
                                              const struct pace *pace) {
    struct pt_regs *regs = (struct pt_regs *)bpf_task_pt_regs(task);
    const struct user_registers at = saved_registers(regs);
    const __u64 tag = mix(mix(at.sp, at.pc), saved_syscall_nr(regs));
    const __u64 now_ns = scheduler_clock();
    // A site that shared its place with a busy one would look as busy, so each has two to choose
    // from.
    struct sleep_site *site = &sleep->sites[tag % SLEEP_SITES];
    struct sleep_site *other = &sleep->sites[(tag >> 8) % SLEEP_SITES];
    if (site->tag != tag && (other->tag == tag || other->seen_ns < site->seen_ns))
        site = other;
    const __u64 gap_ns = clamp_to((__s64)(now_ns - site->seen_ns), HALVING_DEBT_NS);
    site->gap_ns = site->tag == tag ? site->gap_ns - site->gap_ns / 4 + gap_ns / 4 : gap_ns;
    site->tag = tag;
    site->seen_ns = now_ns;
    const __u64 halvings =
        halvings_of(pace, now_ns) + (is_near_budget() ? SITE_HALVINGS_NEAR_BUDGET : 0);
    return clamp_to(floor_log2(((__u64)SITE_PERIOD_NS << halvings) / (site->gap_ns + 1)),
                    MOST_HALVINGS);
}

// The next task pays for the walk, whoever that is.
__noinline int walk_own_sleep(__u32 thread_id, __u32 halvings) {
    struct task_struct *task = bpf_get_current_task_btf();
    struct thread_slot *thread = entry(&threads, thread_id);
    struct sampled_sleep *sleep = entry(&sampled_sleeps, thread_id);
    struct walk *walk = entry(&walks, WALKER_SWITCH);
    struct pace *pace = entry(&paces, SAMPLER_SLEEPS);
    if (!thread || !sleep || !walk || !pace)
        return 0;
    const struct actor next = {.probe_start_ns = bpf_ktime_get_ns()};
    open_sleep(sleep, thread, task, halvings);
    sleep->epoch = profile.epoch;
    walk_stack(walk, task, sleep->call, true);
    send_sleep_stack(walk, thread_id, sleep, task);
    pay_for_walk(pace, next.probe_start_ns, SLEEPS_YIELD);
    return finish_probe(&next);
}

// For the running task, which is a target and is going to sleep or dying. Returns 0 unless it
// walks.
static __always_inline int sample_sleep(void) {
    struct task_struct *task = bpf_get_current_task_btf();
    __u32 id = 0;
    if (unlikely(!hinted_thread(task, &id)))
        id = known_thread_id(task);
    struct thread_slot *thread = entry(&threads, id);
    struct sampled_sleep *sleep = sampled_sleep_of(id, task);
    const struct pace *pace = entry(&paces, SAMPLER_SLEEPS);
    if (!id || !thread || !sleep || !pace || thread->dormant || is_systoll(task))
        return 0;
    if (sleep->is_open)
        close_sleep(id, sleep, thread, task, task->nvcsw - 1);
    if (task->flags & PF_EXITING)
        return 0;
    const __u32 halvings = halvings_at_site(sleep, task, pace);
    const __u8 mark = halvings ? SLEEP_THINNED : SLEEP_WHOLE;
    struct sleep_marks *block = entry(&sleep_marks, id / MARKS_PER_BLOCK);
    if (block && block->marks[id % MARKS_PER_BLOCK] != mark)
        block->marks[id % MARKS_PER_BLOCK] = mark;
    return bpf_get_prandom_u32() & ((1U << halvings) - 1) ? 0 : walk_own_sleep(id, halvings);
}

// Reading its memory would wait for whoever is changing its mappings.
static __always_inline bool are_mappings_locked(struct task_struct *task) {
    const long writer_or_waiters = 3;
    return peek(&task->mm->mmap_lock) & writer_or_waiters;
}

// Before the trace, and so before any thread has a slot. The stack only makes user space read the
// files and find the runtime, so that of a running thread will do too.
static __always_inline bool is_priming(void) {
    return profile.primed_pid;
}

static __always_inline bool lacks_anything(const struct sampled_sleep *sleep) {
    return sleep->flags & (STACK_LACKS_RULES | STACK_LACKS_RUNTIME);
}

// With no probe on switches, a sleep that a census finds stands for the time since the last census.
static __always_inline void open_found_sleep(struct sampled_sleep *sleep,
                                             struct thread_slot *thread, struct task_struct *task) {
    const __u64 age_ns = asleep_for(task);
    open_sleep(sleep, thread, task, 0);
    if (sees_switches())
        sleep->counted_ns +=
            less_by(age_ns, profile.census_ns - (profile.closed_ns ?: control.counting_since_ns));
    else
        sleep->counted_ns +=
            age_ns - (profile.census_ns - (profile.last_census_ns ?: control.counting_since_ns));
}

// Returns whether it sent anything.
static __always_inline bool find_sleep(struct task_struct *task) {
    const __u32 thread_id = known_thread_id(task);
    struct thread_slot *thread = entry(&threads, thread_id);
    struct sampled_sleep *sleep = sampled_sleep_of(thread_id, task);
    struct walk *walk = entry(&walks, WALKER_CENSUS);
    if (!thread || !sleep || !walk || thread->dormant || !(thread_id || is_priming()))
        return false;
    const bool is_asleep = task->__state & (TASK_ASLEEP | TASK_STOPPED) && !is_on_cpu(task);
    const __u32 number = task->nvcsw;
    if (sleep->is_open && sleep->cpu_ns != task->se.sum_exec_runtime)
        close_sleep(thread_id, sleep, thread, task, number - is_asleep);
    // The rules that a walk lacked come within a moment of its sleep's start.
    const bool is_too_short = asleep_for(task) < CENSUS_SLEEP_NS && sees_switches() &&
                              !(sleep->is_open && lacks_anything(sleep));
    if (!is_priming() && (!is_asleep || is_too_short))
        return false;
    const bool needs_walk =
        !sleep->is_open || (sleep->epoch != profile.epoch && lacks_anything(sleep));
    const bool walks = needs_walk && !are_mappings_locked(task);
    if (walks) {
        sleep->epoch = profile.epoch;
        walk_stack(walk, task, call_slept_in(task), false);
        if (!is_priming()) {
            if ((__u32)task->nvcsw != number || !task->__state || is_on_cpu(task))
                return false;
            if (!sleep->is_open)
                open_found_sleep(sleep, thread, task);
        }
        send_sleep_stack(walk, thread_id, sleep, task);
    }
    sleep->halvings = 0;
    // Its time waits for as long as it can, since a later walk may get further.
    if (!sleep->is_open || !settings.waits ||
        (!profile.is_closing && (sees_switches() || lacks_anything(sleep))))
        return walks;
    const __u64 clock_ns = sleep_clock_of(thread, task) + asleep_for(task);
    report_sleep(thread_id,
                 clamp_to((__s64)(clock_ns - sleep->counted_ns),
                          profile.census_ns - control.counting_since_ns),
                 false);
    sleep->counted_ns = clock_ns;
    return true;
}
