// Judges a wait that has no outcome: it is still going on, or a signal cut it short.
#pragma once

#include "wait_turns.bpf.h"

enum {
    // A thread with no past that has slept less than this is busy, and so may be waiting for
    // either.
    SETTLED_NS = 100000000,
    // A wait is like a past one until it has lasted this many times as long, and a second more.
    LIKE_PAST_TIMES = 8,
    LIKE_PAST_NS = 1000000000,
};

static __always_inline bool is_like(const struct past_wait *past, __u32 call, __u64 age_ns) {
    return past->note.rule && past->note.call == call &&
           age_ns < LIKE_PAST_TIMES * past->ns + LIKE_PAST_NS;
}

// Returns whether the past wait stands for this one. If not, it sets the rule.
static __always_inline bool guess_futex(struct wait_note *note, const struct thread_waits *waits,
                                        struct pt_regs *regs, __u64 age_ns) {
    const struct past_wait *past = &waits->past[PAST_FUTEX];
    const __u64 futex = futex_of(regs, note->call);
    const bool has_contended = futex == waits->contended_futex && waits->contended_until_ns;
    const bool was_held = state_of_rule(past->note.rule) == STATE_HELD;
    if (is_like(past, note->call, age_ns) && past->note.rule != RULE_MUTEX &&
        (has_contended || !was_held))
        return true;
    const bool is_doubtful = age_ns < SETTLED_NS || (has_contended && was_held) ||
                             class_of(note->call) == CLASS_SEMAPHORE;
    note->rule = is_doubtful ? RULE_FUTEX : RULE_PARKED;
    return false;
}

static __always_inline bool guess_poll(struct wait_note *note, const struct past_wait *past,
                                       const struct thread_slot *thread, struct pt_regs *regs,
                                       __u64 age_ns) {
    const __u32 class = class_of(note->call);
    const __u32 descriptors = class == CLASS_POLL     ? saved_argument(regs, note->call, 1)
                              : class == CLASS_SELECT ? saved_argument(regs, note->call, 0)
                                                      : 2;
    const bool was_held = state_of_rule(past->note.rule) == STATE_HELD;
    // Between windows the last exchange is not followed.
    const bool owes_reply = thread->last_exchange == CLASS_RECEIVE && !is_between_windows();
    if (is_like(past, note->call, age_ns) && (was_held || !owes_reply))
        return true;
    if (descriptors == 0)
        note->rule = RULE_TIMER;
    else
        note->rule = descriptors == 1 || was_held || owes_reply || age_ns < SETTLED_NS
                         ? RULE_POLL
                         : RULE_EVENTS;
    return false;
}

// Fills in the note, whose call and object are set. Returns the past wait that it is like, if any.
static __always_inline const struct past_wait *guess_wait(struct wait_note *note,
                                                          struct thread_waits *waits,
                                                          const struct thread_slot *thread,
                                                          struct task_struct *task, __u64 age_ns,
                                                          enum desk_id desk_id) {
    struct pt_regs *regs = registers_of(task);
    const __u32 class = class_of(note->call);
    const struct past_wait *past = past_of(waits, class);
    bool takes_after = false;
    if (is_mutex(regs, note->call)) {
        note->rule = RULE_MUTEX;
        note->object =
            identify_futex(saved_argument(regs, note->call, 0), thread->process, desk_id);
    } else if (class == CLASS_FUTEX &&
               is_at_contended_place(task, depth_of(regs), bpf_ktime_get_ns())) {
        note->rule = RULE_TURN;
    } else if (class == CLASS_FUTEX || class == CLASS_SEMAPHORE) {
        takes_after = guess_futex(note, waits, regs, age_ns);
        if (note->rule == RULE_PARKED && may_be_starved(task, depth_of(regs), bpf_ktime_get_ns()))
            note->rule = RULE_FUTEX;
    } else if (is_poll(class)) {
        note->object = OBJECT_NONE;
        takes_after = guess_poll(note, past, thread, regs, age_ns);
    } else if (is_exchange(class)) {
        const bool is_known =
            is_like(past, note->call, age_ns) && past->note.object == note->object;
        const struct exchange exchange = {class, thread->last_exchange,
                                          is_known ? past->note.waker.facts : 0, false,
                                          earliest_request_ns(bpf_ktime_get_ns(), age_ns)};
        note->rule = rule_of_descriptor(
            (__u64)file_of_task(task, saved_argument(regs, note->call, 0)), &exchange);
    } else {
        takes_after =
            (class == CLASS_AWAIT_IO || class == CLASS_RING) && is_like(past, note->call, age_ns);
        note->rule = rule_of_class(class, waits->found.earlier_ns && !thread->returned_in);
    }
    if (takes_after) {
        note->rule = past->note.rule;
        note->object = past->note.object;
    }
    return past->note.call == note->call && past->note.rule == note->rule &&
                   past->note.object == note->object
               ? past
               : NULL;
}
