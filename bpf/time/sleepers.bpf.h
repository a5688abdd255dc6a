// What a waiting task's registers and name say. They are copied once, so that the rules can be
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
    __u64 pool;      // a hash of its process, and of its name without numbers
    __u64 own_name;  // 0 if it has the name of its process
    __u64 file;      // if the first is a descriptor
    __u32 cpu_ns;    // the low half
    __u32 sleeps;
    __u32 class;
    __u32 scratch_id;
};

KEYED_MAP(sleepers, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct sleeper, SCRATCH_BUFFERS);

// Eight bytes of a name, with zeros for its digits.
static __always_inline __u64 stem_of(struct task_struct *task, int half) {
    const __u64 ones = 0x0101010101010101;
    const __u64 word = ((const __u64 *)task->comm)[half];
    const __u64 unlike = (word >> 4 & 15 * ones) ^ 3 * ones;
    return word & ((unlike + 15 * ones) >> 4 & ones) * 0xff;
}

static __always_inline __u64 pool_of(struct task_struct *task) {
    return mix(mix(stem_of(task, 0), stem_of(task, 1)), task->tgid);
}

static __always_inline __u64 own_name_of(struct task_struct *task) {
    return stem_of(task, 0) ^ stem_of(task->group_leader, 0);
}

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
    sleeper->pool = pool_of(task);
    sleeper->own_name = own_name_of(task);
    sleeper->cpu_ns = task->se.sum_exec_runtime;
    sleeper->sleeps = task->nvcsw;
    sleeper->class = class_of(call);
    sleeper->scratch_id = scratch_id;
    sleeper->file = is_exchange(sleeper->class) ? (__u64)file_of_task(task, sleeper->first) : 0;
    return sleeper;
}

// Stacks begin at the same offset in a page, and frames are multiples of 16 bytes.
static __always_inline __u8 depth_of(__u64 sp) {
    return sp >> 4;
}

// A condition variable has two neighbouring words, which it uses by turns.
static __always_inline __u64 futex_at(__u64 address, __u32 class) {
    return class == CLASS_FUTEX ? address & ~7ULL : 0;
}

static __always_inline __u64 futex_of(const struct sleeper *sleeper) {
    return futex_at(sleeper->first, sleeper->class);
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

// After its wait, when a counter would have grown.
static __always_inline bool was_rwlock(const struct sleeper *sleeper) {
    __u32 word = 0;
    return may_be_rwlock(sleeper) &&
           !bpf_probe_read_user(&word, sizeof(word), (void *)sleeper->first) &&
           (word < MUTEX_CONTENDED || word == sleeper->third);
}

// Go parks its threads so, and wakes one by way of another.
static __always_inline bool is_plain_park(const struct sleeper *sleeper) {
    return sleeper->class == CLASS_FUTEX &&
           ((sleeper->second & FUTEX_COMMAND_MASK) | sleeper->third) == FUTEX_WAIT;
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
