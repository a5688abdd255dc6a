// Tells who is waking a thread.
#pragma once

#include "wait_rules.bpf.h"

// Of the preempt count from the run queue, on x86. Both are per-CPU variables.
const volatile __s64 preempt_count_offset;
const volatile __u32 hardirq_mask;

enum { SOFTIRQ_MASK = 0xff00 };

struct task_struct___rt {
    int softirq_disable_cnt;
} __attribute__((preserve_access_index));

// The task that has sent a packet to this host, and so runs the softirq that receives it.
KEYED_MAP(senders, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, __u64, 1);

static __always_inline void note_softirq(__u32 kind) {
    struct task_struct *task = bpf_get_current_task_btf();
    __u64 *sender = entry(&senders, 0);
    const __u32 context = peek(preempt_count_of(task, preempt_count_offset));
    if (sender && !(context & SERVING_SOFTIRQ))
        *sender = kind == NET_RX_SOFTIRQ && !(context & hardirq_mask) ? (__u64)task : 0;
}

// Threaded NAPI delivers packets with softirqs only disabled, and PREEMPT_RT counts them by task.
static __always_inline bool serves_softirq(struct task_struct *task, __u32 context) {
    struct task_struct___rt *rt = (void *)task;
    if (bpf_core_field_exists(rt->softirq_disable_cnt))
        context |= BPF_CORE_READ(rt, softirq_disable_cnt);
    return context & (task->flags & PF_KTHREAD ? SOFTIRQ_MASK : SERVING_SOFTIRQ);
}

// Returns whether it is the running task.
static __always_inline bool describe_waker(struct waker *waker, struct task_struct *task,
                                           struct task_struct *sleeper) {
    const __u32 context = peek(preempt_count_of(task, preempt_count_offset));
    __u16 facts = 0;
    if (context & hardirq_mask || serves_softirq(task, context)) {
        const __u64 *sender = entry(&senders, 0);
        facts = context & hardirq_mask ? 0 : WAKER_IN_SOFTIRQ;
        if (!facts || !sender || *sender != (__u64)task) {
            *waker = (struct waker){.kind = WAKER_INTERRUPT, .facts = facts};
            return false;
        }
    }
    struct task_struct *leader = task->group_leader;
    const bool is_sibling = task->tgid == sleeper->tgid;
    const __u64 *name = (const __u64 *)(is_sibling ? task : leader)->comm;
    __u64 *copy = (__u64 *)waker->comm;
    copy[0] = name[0];
    copy[1] = name[1];
    if (!is_sibling) {
        facts |= leader->real_parent->tgid == sleeper->tgid ? WAKER_IS_CHILD : 0;
        facts |= sleeper->group_leader->real_parent->tgid == task->tgid ? WAKER_IS_PARENT : 0;
    }
    waker->facts = facts | (task->flags & PF_EXITING ? WAKER_IS_EXITING : 0);
    waker->kind = is_sibling ? WAKER_THREAD : WAKER_PROCESS;
    waker->pid = control.pid_ns_level == 0 ? (__u32)task->tgid : visible_id(leader);
    return true;
}

// For a waker that is the running task.
static __always_inline bool is_sending_signal(const struct waker *waker, struct task_struct *task) {
    const int nr = saved_syscall_nr(registers_of(task));
    return !(waker->facts & WAKER_IN_SOFTIRQ) && !(task->flags & PF_KTHREAD) && nr >= 0 &&
           class_of(identify_call(task, nr)) == CLASS_KILL;
}
