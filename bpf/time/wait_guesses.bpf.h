// Judges a wait that has no outcome: it is still going on, or a signal cut it short.
#pragma once

#include "wait_turns.bpf.h"

enum {
    // A wait is like a past one until it has lasted this many times as long, and a second more.
    LIKE_PAST_TIMES = 8,
    LIKE_PAST_NS = 1000000000,
};

static __always_inline bool is_like(const struct past_wait *past, __u32 call, __u64 age_ns) {
    return past->note.rule && past->note.call == call &&
           age_ns < LIKE_PAST_TIMES * past->ns + LIKE_PAST_NS;
}

// These two give NO_RULE where the thread's past wait stands for this one.
static __always_inline __u32 guess_futex(const struct thread_waits *waits,
                                         const struct sleeper *sleeper, bool is_like_past,
                                         __u64 age_ns) {
    const __u32 of_place =
        rule_of_place(sleeper->pool, depth_of(sleeper->sp), false, bpf_ktime_get_ns());
    if (of_place == RULE_TURN)
        return RULE_TURN;
    const __u32 past_rule = waits->past[PAST_FUTEX].note.rule;
    const bool has_contended =
        futex_of(sleeper) == waits->contended_futex && waits->contended_until_ns;
    const bool was_held = state_of_rule(past_rule) == STATE_HELD;
    if (is_like_past && past_rule != RULE_MUTEX && (has_contended || !was_held))
        return NO_RULE;
    const bool is_doubtful = of_place || age_ns < SETTLED_NS || (has_contended && was_held) ||
                             sleeper->class == CLASS_SEMAPHORE;
    return is_doubtful ? RULE_FUTEX : RULE_PARKED;
}

static __always_inline __u32 guess_poll(const struct thread_waits *waits,
                                        const struct thread_slot *thread,
                                        const struct sleeper *sleeper, bool is_like_past,
                                        __u64 age_ns) {
    const __u32 descriptors = sleeper->class == CLASS_POLL     ? sleeper->second
                              : sleeper->class == CLASS_SELECT ? sleeper->first
                                                               : 2;
    const bool was_held = state_of_rule(waits->past[PAST_POLL].note.rule) == STATE_HELD;
    // Between windows the last exchange is not followed.
    const bool owes_reply = thread->last_exchange == CLASS_RECEIVE && !is_between_windows();
    if (is_like_past && (was_held || !owes_reply))
        return NO_RULE;
    if (descriptors == 0)
        return RULE_TIMER;
    return descriptors == 1 || was_held || owes_reply || age_ns < SETTLED_NS ? RULE_POLL
                                                                             : RULE_EVENTS;
}

// Sets the rule of a note that has its call and that call's object.
__noinline int guess_wait(__u32 thread_id, struct wait_note *note, const struct sleeper *sleeper,
                          __u64 age_ns) {
    const struct thread_slot *thread = entry(&threads, thread_id);
    struct thread_waits *waits = entry(&thread_waits, thread_id);
    if (!thread || !waits || !note || !sleeper)
        return 0;
    const __u32 class = sleeper->class;
    const struct past_wait *past = past_of(waits, class);
    const bool is_like_past = is_like(past, note->call, age_ns);
    if (is_mutex(sleeper) || may_be_rwlock(sleeper)) {
        note->object = identify_futex(sleeper, thread->process);
        const bool was_a_lock = past->note.rule == RULE_MUTEX && past->note.object == note->object;
        note->rule = was_a_lock || is_mutex(sleeper) ? RULE_MUTEX : RULE_FUTEX;
    } else if (class == CLASS_FUTEX || class == CLASS_SEMAPHORE) {
        note->rule = guess_futex(waits, sleeper, is_like_past, age_ns);
    } else if (is_poll(class)) {
        note->object = OBJECT_NONE;
        note->rule = guess_poll(waits, thread, sleeper, is_like_past, age_ns);
    } else if (is_exchange(class)) {
        const bool is_known = is_like_past && past->note.object == note->object;
        const struct exchange exchange = {
            class, thread->last_exchange, is_known ? past->note.waker.facts : 0,
            false, bpf_ktime_get_ns(),    age_ns};
        note->rule = rule_of_descriptor(sleeper->file, &exchange);
    } else if (is_like_past && (class == CLASS_AWAIT_IO || class == CLASS_RING)) {
        note->rule = NO_RULE;
    } else {
        note->rule = rule_of_class(class, waits->found.earlier_ns && !thread->returned_in);
    }
    if (note->rule == NO_RULE) {
        note->rule = past->note.rule;
        note->object = past->note.object;
    }
    return 0;
}
