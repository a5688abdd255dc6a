// Describes a wait that has no outcome: it is still going on, or a signal cut it short.
#pragma once

#include "sleepers.bpf.h"

enum {
    // A wait is like a past one until it has lasted this many times as long, and a second more.
    LIKE_PAST_TIMES = 8,
    LIKE_PAST_NS = 1000000000,
};

static __always_inline bool is_like(const struct past_wait *past, __u32 call, __u64 age_ns) {
    return past->note.rule && past->note.call == call &&
           age_ns < LIKE_PAST_TIMES * past->ns + LIKE_PAST_NS;
}

static __always_inline __u32 rule_of_poll(const struct sleeper *sleeper, __u32 past_rule,
                                          __u64 age_ns) {
    const __u32 descriptors = sleeper->class == CLASS_POLL     ? sleeper->second
                              : sleeper->class == CLASS_SELECT ? sleeper->first
                                                               : 2;
    if (descriptors == 0)
        return RULE_TIMER;
    return descriptors == 1 || state_of_rule(past_rule) == STATE_HELD || age_ns < SETTLED_NS
               ? RULE_POLL
               : RULE_EVENTS;
}

// Sets the rule of a note that has its call and that call's object. What a poll or a ring waits for
// shows only as it ends, so a sample of the thread's like waits stands for it.
__noinline int describe_unfinished(__u32 thread_id, struct wait_note *note,
                                   const struct sleeper *sleeper, __u64 age_ns) {
    const struct thread_slot *thread = entry(&threads, thread_id);
    struct thread_waits *waits = entry(&thread_waits, thread_id);
    if (!thread || !waits || !note || !sleeper)
        return 0;
    const __u32 class = sleeper->class;
    const struct past_wait *past = past_of(waits, class);
    const bool is_like_past = is_like(past, note->call, age_ns);
    if (is_futex(class)) {
        describe_futex(note, sleeper, thread->process);
    } else if (is_like_past && (is_poll(class) || class == CLASS_AWAIT_IO || class == CLASS_RING ||
                                past->note.rule == RULE_ASYNC_IO)) {
        note->rule = past->note.rule;
        note->object = past->note.object;
    } else if (is_poll(class)) {
        note->object = OBJECT_NONE;
        note->rule = rule_of_poll(sleeper, past->note.rule, age_ns);
    } else if (is_exchange(class)) {
        const bool is_known = is_like_past && past->note.object == note->object;
        const struct exchange exchange = {
            class, thread->last_exchange, is_known ? past->note.waker.facts : 0,
            false, bpf_ktime_get_ns(),    age_ns};
        note->rule = rule_of_descriptor(sleeper->file, &exchange);
    } else {
        note->rule = rule_of_class(class, waits->found.earlier_ns && !thread->returned_in);
    }
    return 0;
}
