// What a waiting task's registers say. They are copied once, so that the rules can be
// functions of their own, which the verifier checks once.
#pragma once

#include "wait_rules.bpf.h"

enum {
    FUTEX_WAIT = 0,
    FUTEX_LOCK_PI = 6,
    FUTEX_WAIT_BITSET = 9,
    FUTEX_LOCK_PI2 = 13,
    FUTEX_COMMAND_MASK = 0x7f,
    FUTEX_OWNER_MASK = 0x3fffffff,
    MUTEX_CONTENDED = 2,
    OWN_FRAMES_BYTES = 4096,
};

struct sleeper {
    __u64 first;  // of its call's arguments
    __u32 second;
    __u32 third;
    __u64 sp;
    __u64 file;  // if the first is a descriptor
    __u32 class;
    __u32 scratch_id;
};

KEYED_MAP(sleepers, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct sleeper, SCRATCH_BUFFERS);

static __always_inline const struct sleeper *describe_sleeper(struct task_struct *task, __u32 call,
                                                              enum scratch_id scratch_id) {
    struct sleeper *sleeper = entry(&sleepers, scratch_id);
    struct pt_regs *regs = registers_of(task);
    if (!sleeper)
        return NULL;
    sleeper->first = saved_argument(regs, call, 0);
    sleeper->second = saved_argument(regs, call, 1);
    sleeper->third = saved_argument(regs, call, 2);
    sleeper->sp = regs->sp;
    sleeper->class = class_of(call);
    sleeper->scratch_id = scratch_id;
    sleeper->file = is_exchange(sleeper->class) ? (__u64)file_of_task(task, sleeper->first) : 0;
    return sleeper;
}

static __always_inline bool is_mutex(const struct sleeper *sleeper) {
    const __u32 command = sleeper->second & FUTEX_COMMAND_MASK;
    const __u32 value = sleeper->third;
    if (sleeper->class != CLASS_FUTEX)
        return false;
    if (command != FUTEX_WAIT)
        return command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2;
    // musl's condition variables wait like a mutex, but on a word in their own frame.
    if (value == MUTEX_CONTENDED)
        return sleeper->first - sleeper->sp >= OWN_FRAMES_BYTES;
    return value >> 31 && value & FUTEX_OWNER_MASK && value != ~0U;  // waiters, and an owner
}

// A contended rwlock or timed mutex has one of two values. So, for a while, has a counter.
static __always_inline bool may_be_rwlock(const struct sleeper *sleeper) {
    return sleeper->class == CLASS_FUTEX &&
           (sleeper->second & FUTEX_COMMAND_MASK) == FUTEX_WAIT_BITSET &&
           (sleeper->third | 1) == (MUTEX_CONTENDED | 1);
}

__noinline __u64 identify_futex(const struct sleeper *sleeper, __u32 process_id) {
    const struct process_slot *process = entry(&processes, process_id);
    struct scratch_buffer *scratch = sleeper ? entry(&scratch_buffers, sleeper->scratch_id) : NULL;
    if (!process || !scratch)
        return OBJECT_NONE;
    const __u64 id = object_id(mix(mix(sleeper->first, process->start_ns), process->pid));
    if (is_named(id))
        return id;
    scratch->message.kind = MESSAGE_FUTEX;
    scratch->message.size = 0;
    scratch->message.futex = (struct futex_facts){sleeper->first, process->pid};
    return send_name(sleeper->scratch_id, id);
}

// Any but a mutex's may be a lock's or a queue's, which user space tells from the stack. Where each
// thread parks on a word of its own, the address says nothing.
static __always_inline void describe_futex(struct wait_note *note, const struct sleeper *sleeper,
                                           __u32 process_id) {
    note->rule = is_mutex(sleeper) ? RULE_MUTEX : RULE_FUTEX;
    note->object = note->rule == RULE_MUTEX || may_be_rwlock(sleeper)
                       ? identify_futex(sleeper, process_id)
                       : OBJECT_NONE;
}
