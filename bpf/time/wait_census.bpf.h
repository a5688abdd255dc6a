// A census's part in waits: those still going on, and those that no probe has yet counted.
#pragma once

#include "request_in_hand.bpf.h"
#include "sleeps.bpf.h"
#include "unfinished_waits.bpf.h"
#include "wait_requests.bpf.h"

// A task's clock has its last sleep only once it has run again.
static __always_inline void count_leftover_waits(__u32 thread_id, struct thread_slot *thread,
                                                 struct thread_waits *waits,
                                                 struct task_struct *task, __u32 generation,
                                                 enum use_writer writer) {
    const bool has_run =
        task->flags & PF_EXITING || (__u32)task->se.sum_exec_runtime != waits->clock_cpu_ns;
    if (waits->ended.rule && has_run)
        count_outside_wait(thread_id, thread, waits, task, generation, writer, false);
    if (thread->calls_after_poll && (task->__state || task->flags & PF_EXITING) &&
        __sync_lock_test_and_set(&thread->calls_after_poll, 0))
        count_wait(thread_id, &waits->poll, waits->poll_ns, waits->poll_whole_ns, writer);
}

static __always_inline void book_outside_wait(struct thread_waits *waits, __u64 age_ns,
                                              __u32 booking) {
    if (booking)
        waits->found.outside_ns += less_by(age_ns, waits->outside_booked_ns);
    waits->outside_booked_ns = age_ns;
}

// Gives the wait the waker and length of a past one like it.
__noinline int compare_with_past(__u32 thread_id) {
    struct thread_waits *waits = entry(&thread_waits, thread_id);
    if (!waits)
        return 0;
    struct wait_note *note = &waits->found.note;
    const struct past_wait *past = past_of(waits, class_of(note->call));
    if (note->rule == RULE_KERNEL_LOCK && waits->kernel_lock_object)
        note->object = waits->kernel_lock_object;
    // While the probes on contention are detached, only the past can tell of a lock.
    if (past->note.call == note->call && past->note.rule == RULE_KERNEL_LOCK &&
        is_paused(GROUP_TRAPS) && (note->rule == RULE_KERNEL || note->rule == RULE_FILESYSTEM))
        *note = past->note;
    const bool is_alike = past->note.call == note->call && past->note.rule == note->rule &&
                          (past->note.object == note->object || note->rule == RULE_IO);
    waits->found.like_ns = is_alike ? past->ns : 0;
    if (is_alike)
        note->waker = past->note.waker;
    return 0;
}

// A proxy's polls are now for replies and now for requests, so its past cannot speak for this one.
// Nor can a few polls show that it is no proxy.
static __always_inline bool has_mixed_polls(const struct thread_waits *waits) {
    const __u64 all_ns = waits->past[PAST_POLL].drawn_from_ns;
    return REMEMBERED_WAITS * waits->held_polls_ns > all_ns &&
           (waits->polls < REMEMBERED_WAITS ||
            REMEMBERED_WAITS * (all_ns - waits->held_polls_ns) > all_ns);
}

// Judges a poll by the state of the sockets. Only a lone thread in a long sleep is taken to wait
// for a request much older than that, since it may be a long poll.
static __always_inline void look_for_request(struct thread_waits *waits,
                                             const struct thread_slot *thread,
                                             struct task_struct *task, __u64 age_ns) {
    struct wait_note *note = &waits->found.note;
    const bool is_settled = age_ns >= SETTLED_NS;
    const bool is_mixed = !is_settled && has_mixed_polls(waits);
    const bool is_held = state_of_rule(note->rule) == STATE_HELD;
    if ((is_held && (!is_mixed || note->rule != RULE_REPLY)) ||
        awaits_own_request(note, thread, task, SCRATCH_CENSUS))
        return;
    const bool is_alone = task->signal->live.counter == 1;
    const __u64 instance =
        !is_alone && !is_settled && class_of(note->call) == CLASS_EVENT_LOOP
            ? (__u64)file_of_task(task, saved_argument(registers_of(task), note->call, 0))
            : 0;
    struct fdtable *table = task->files->fdt;
    if ((is_alone || instance) && waits->searched_at_sleep != (__u32)task->nvcsw) {
        const struct exchange poll = {.end_ns = control.census_ns, .wait_ns = age_ns};
        if (find_unanswered(note, (__u64)BPF_CORE_READ(table, fd), table->max_fds, instance,
                            is_settled ? 0 : earliest_request_ns(&poll)))
            return;
        if (is_settled)
            waits->searched_at_sleep = task->nvcsw;
    }
    const bool is_sure =
        (is_alone || instance) && table->max_fds <= SEARCHED_DESCRIPTORS && waits->was_held_by_tcp;
    if (is_mixed && (is_held || !is_sure))
        *note = (struct wait_note){.rule = is_sure ? RULE_EVENTS : RULE_POLL, .call = note->call};
}

// A server's poll that is like one which a signal ended is for its turn, or else for its client.
static __always_inline void judge_by_request(__u32 thread_id, struct found_wait *found,
                                             struct task_struct *task) {
    const __u32 call = found->note.call;
    if (has_request_in_hand(thread_id, call, task->signal->live.counter == 1)) {
        found->note.rule = RULE_SIGNAL_TURN;
    } else {
        found->note = (struct wait_note){.rule = RULE_REQUEST, .call = call};
        found->like_ns = 0;
    }
}

// Follows the booking of the thread's wait.
static __always_inline void find_wait(__u32 thread_id, struct thread_slot *thread,
                                      struct task_struct *task, __u32 booking, bool has_run) {
    struct thread_waits *waits = entry(&thread_waits, thread_id);
    if (!waits || thread->dormant)
        return;
    struct found_wait *found = &waits->found;
    const bool is_asleep = thread->asleep_in != CALL_NONE;
    const __u64 age_ns = is_asleep ? asleep_for(task) : thread->unfinished.waited_ns;
    if (control.seeding || has_run)
        found->earlier_ns = control.seeding && is_asleep ? age_ns : 0;
    count_leftover_waits(thread_id, thread, waits, task, booking, WRITER_CENSUS);
    if (booking && thread->unfinished.waited_ns)
        found->judged_ns += __sync_lock_test_and_set(&waits->taken_ns, 0);
    // Booking starts afresh when the budget's windows end, and the sleep is older than that.
    if (booking && is_asleep && !thread->unfinished.timed) {
        const __u64 slept_ns = clamp_to((__s64)(age_ns - found->earlier_ns),
                                        less_by(control.census_ns, control.counting_since_ns));
        if (slept_ns > thread->unfinished.waited_ns + SETTLED_NS)
            thread->unfinished.waited_ns = slept_ns;
    }
    struct wait_note *note = &found->note;
    const bool is_outside = thread->unfinished.call >= CALL_COUNT;
    if (!is_asleep && (is_outside || !thread->unfinished.waited_ns))
        return;
    if (is_outside)
        book_outside_wait(waits, age_ns, booking);
    *note = (struct wait_note){
        .call = is_outside ? CALL_NONE : resumed_call(task, thread->unfinished.call),
        .object = is_outside ? object_outside_calls(thread, task) : thread->asleep_on};
    if (is_asleep)
        note->rule = rule_of_state(task, waits, note->call);
    else if (waits->ended.call == note->call)
        note->rule = waits->ended.rule;
    if (!note->rule)
        describe_unfinished(thread_id, note, describe_sleeper(task, note->call, SCRATCH_CENSUS),
                            age_ns);
    if (is_poll(class_of(note->call)))
        look_for_request(waits, thread, task, age_ns);
    compare_with_past(thread_id);
    if (note->rule == RULE_SIGNAL && is_poll(class_of(note->call)) && thread->request_socket)
        judge_by_request(thread_id, found, task);
}
