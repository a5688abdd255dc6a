// Between windows, a task that lives and dies unseen gets no slot of its own: in a fork storm those
// would cost more than the budget. Its usage is added to one slot for all like it, which
// are the threads of one process or the processes of one name in one cgroup.
//
// Each CPU keeps a few such slots, and is their only writer.
#pragma once

#include "cgroup_names.bpf.h"
#include "sleeps.bpf.h"

// The slot of the process that a dead thread belonged to, or 0.
static __always_inline __u32 process_of_thread(struct task_struct *task) {
    if (task->pid == task->tgid)
        return 0;
    const __u32 id = task_index.process_hints[(__u32)task->tgid % HINTS];
    struct process_slot *process = entry(&processes, id);
    return process && process->kernel_pid == (__u32)task->tgid ? id : 0;
}

static __always_inline bool is_sum_for(const struct thread_slot *slot, struct task_struct *task,
                                       __u32 process_id) {
    const __u64 *ours = (const __u64 *)slot->comm;
    const __u64 *theirs = (const __u64 *)task->comm;
    struct process_slot *process = entry(&processes, slot->process);
    if (!slot->sums_dead || !process || ours[0] != theirs[0] || ours[1] != theirs[1])
        return false;
    if (process_id)
        return slot->process == process_id;
    return process->flags & PROCESS_SUMS_DEAD &&
           process->cgroup_id == task->cgroups->dfl_cgrp->kn->id;
}

static __always_inline __u32 hold_process_of_dead(struct task_struct *task, __u32 id) {
    struct process_slot *process = entry(&processes, id);
    if (id && process && hold_process(process))
        return id;
    id = pool_take(POOL_PROCESSES, CLAIM_ANY);
    process = entry(&processes, id);
    if (!id || !process)
        return OVERFLOW_PROCESS;
    bpf_probe_read_kernel(process->comm, COMM_SIZE, task->comm);
    process->cgroup_id = task->cgroups->dfl_cgrp->kn->id;
    process->flags = PROCESS_SUMS_DEAD | PROCESS_EXITED;
    process->threads = 1;
    announce_cgroup_of(task);
    return id;
}

// 0 if there is no room.
static __always_inline __u32 dead_sum_of(struct task_struct *task) {
    struct cpu_budget *cpu = entry(&cpu_budgets, 0);
    if (!cpu)
        return 0;
    const __u32 process_id = process_of_thread(task);
    const __u64 hash =
        (*(const __u64 *)task->comm + process_id + (__u64)BPF_CORE_READ(task, cgroups)) *
        0x9e3779b97f4a7c15;
    __u32 *id = &cpu->dead_sums[(hash >> 32) % DEAD_SUMS];
    struct thread_slot *slot = entry(&threads, *id);
    if (slot && is_sum_for(slot, task, process_id))
        return *id;
    if (*id && slot)
        __sync_lock_test_and_set(&slot->state, THREAD_GONE);
    *id = pool_take(POOL_THREADS, CLAIM_ANY);
    slot = entry(&threads, *id);
    if (!*id || !slot)
        return 0;
    slot->sums_dead = true;
    slot->process = hold_process_of_dead(task, process_id);
    slot->asleep_in = slot->unfinished.call = CALL_NONE;
    bpf_probe_read_kernel(slot->comm, COMM_SIZE, task->comm);
    __sync_lock_test_and_set(&slot->state, THREAD_LIVE);
    return *id;
}

// For a task that is being freed, and never had a slot.
static __always_inline void add_to_dead_sum(struct task_struct *task) {
    const __u32 id = dead_sum_of(task);
    struct thread_slot *slot = entry(&threads, id);
    if (!id || !slot) {
        count_loss(LOSS_NO_THREAD_SLOT);
        return;
    }
    __u64 usage[USAGE_FIELDS] = {[USAGE_EXITS] = 1};
    read_own_usage(task, usage, 0);
#pragma unroll
    for (int field = 0; field < USAGE_FIELDS; field++)
        slot->usage[field] += usage[field];
    // It would have had a slot, had a probe seen it sleep.
    struct thread_sleeps *sleeps = entry(&thread_sleeps, id);
    if (task->nvcsw <= 1 || !sleeps)
        return;
    sleeps->typical.wait = (struct wait_note){.rule = RULE_UNSEEN, .call = CALL_NONE};
    count_sleeps(id, &sleeps->typical,
                 less_by(sleep_clock_of(slot, task), task->start_time + control.clock_offset_ns),
                 task->nvcsw - 1, WRITER_FREE);
}
