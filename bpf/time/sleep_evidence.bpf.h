// Describes a sleep whose call no probe follows, as its thread gets a CPU again. Where the waker
// and the descriptor do not tell, a like wait that a window saw stands for it.
#pragma once

#include "sleeps.bpf.h"
#include "unfinished_waits.bpf.h"
#include "wait_requests.bpf.h"

// The file that the thread has been woken for, or 0.
static __always_inline __u64 awaited_file(struct task_struct *task,
                                          const struct thread_sleeps *sleeps,
                                          const struct sleeper *sleeper) {
    if (sleeper->class == CLASS_EVENT_LOOP)
        return first_ready_file(task, sleeper->first);
    return sleeps->polled_fd >= 0 ? (__u64)file_of_task(task, sleeps->polled_fd) : sleeper->file;
}

// For a note that has its call, its waker and the object of `file`, if there is one.
__noinline int judge_sleep(__u32 thread_id, const struct sleeper *sleeper, __u64 file, __u64 ns) {
    const struct thread_slot *thread = entry(&threads, thread_id);
    struct thread_sleeps *sleeps = entry(&thread_sleeps, thread_id);
    struct thread_waits *waits = entry(&thread_waits, thread_id);
    if (!thread || !sleeps || !waits || !sleeper)
        return 0;
    struct wait_note *note = &sleeps->present.wait;
    const struct wait_note *past = &past_of(waits, sleeper->class)->note;
    const bool polls = is_poll(sleeper->class);
    const bool may_be_served =
        thread->disk_served_in || (past->rule == RULE_ASYNC_IO && is_paused(GROUP_IO));
    if (may_be_served && awaits_completions(sleeper->class) &&
        !(note->waker.kind == WAKER_PROCESS && note->waker.facts & WAKER_IN_SOFTIRQ)) {
        describe_completion(note);
    } else if (polls && note->waker.facts & WAKER_SENT_SIGNAL) {
        note->rule = RULE_SIGNAL;
        note->object = OBJECT_NONE;
    } else if (is_woken_by_timer(note) &&
               (polls || (sleeper->class == CLASS_FUTEX && !is_mutex(sleeper)))) {
        note->rule = RULE_TIMER;
        note->object = OBJECT_NONE;
    } else if (sleeper->class == CLASS_FUTEX && note->waker.facts & WAKER_IS_EXITING) {
        note->rule = RULE_JOIN;
    } else if (file) {
        const struct exchange exchange = {polls ? CLASS_READ : sleeper->class,
                                          thread->last_exchange,
                                          note->waker.facts,
                                          false,
                                          bpf_ktime_get_ns(),
                                          ns};
        note->rule = rule_of_descriptor(file, &exchange);
        if (note->rule == RULE_INPUT && may_be_served)
            describe_completion(note);
        else if (state_of_rule(note->rule) == STATE_UNKNOWN && past->object == note->object)
            note->rule = past->rule ?: note->rule;
    }
    return 0;
}

// Fills in the rest of the present note, which has a rule already if the thread's state gave one.
static __always_inline void describe_sleep(__u32 thread_id, const struct thread_slot *thread,
                                           struct thread_sleeps *sleeps, struct task_struct *task,
                                           __u64 ns) {
    struct sleep_note *note = &sleeps->present;
    const struct thread_waits *waits = entry(&thread_waits, thread_id);
    const __u32 call = note->wait.call;
    const struct sleeper *sleeper = describe_sleeper(task, call, SCRATCH_SWITCH);
    if (!waits || !sleeper)
        return;
    const __u64 file = note->wait.rule ? 0 : awaited_file(task, sleeps, sleeper);
    if (!note->object)
        note->object = object_in_registers(task, call, SCRATCH_SWITCH);
    if (note->wait.rule == RULE_KERNEL_LOCK && waits->kernel_lock_object)
        note->wait.object = waits->kernel_lock_object;
    else if (call == CALL_NONE)
        note->wait.object =
            note->wait.rule == RULE_STOPPED ? 0 : object_outside_calls(thread, task);
    else if (file && is_poll(sleeper->class) && settings.objects)
        note->wait.object = identify_open_file(task, (struct file *)file, SCRATCH_SWITCH);
    else
        note->wait.object = note->object;
    if (note->wait.rule)
        return;
    judge_sleep(thread_id, sleeper, file, ns);
    if (!note->wait.rule)
        describe_unfinished(thread_id, &note->wait, sleeper, ns);
    else if (note->wait.rule == RULE_TIMER && is_poll(sleeper->class))
        awaits_own_request(&note->wait, thread, task, SCRATCH_SWITCH);
}
