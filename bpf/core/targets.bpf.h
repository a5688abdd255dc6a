// Which tasks are traced, and the slots that stand for them.
#pragma once

#include "booking.bpf.h"
#include "budget.bpf.h"
#include "commands.bpf.h"
#include "peek.bpf.h"
#include "rows.bpf.h"

enum member_bits {
    MEMBER = 1,         // a target by id, by descent, or because everything is
    MEMBER_HEIR = 3,    // one whose children and new threads are targets too
    BORN_MATCHING = 2,  // a target by name or cgroup from its birth, that has had no slot yet
};

enum { DEEPEST_CGROUP = 16 };

static __always_inline __u32 member_bits(__u32 tid) {
    return task_index.membership[tid % PID_MAX_LIMIT / 32] >> (tid % 32 * 2) & 3;
}

static __always_inline void set_member_bits(__u32 tid, __u64 bits) {
    __u64 *word = &task_index.membership[tid % PID_MAX_LIMIT / 32];
    const __u32 shift = tid % 32 * 2;
    if ((*word >> shift & 3) == bits)
        return;
    __sync_fetch_and_or(word, bits << shift);
    __sync_fetch_and_and(word, ~((~bits & 3) << shift));
}

static __always_inline __u32 visible_id(struct task_struct *task) {
    return id_in_namespace(task, control.pid_ns_level, control.pid_ns);
}

static __always_inline bool comm_matches(struct task_struct *task) {
    const __u64 *name = (const __u64 *)task->group_leader->comm;
    for (__u32 i = 0; i < MAX_MATCHES && i < settings.comm_count; i++) {
        const volatile struct comm_match *match = &settings.comms[i];
        if ((name[0] & match->masks[0]) == match->words[0] &&
            (name[1] & match->masks[1]) == match->words[1])
            return true;
    }
    return false;
}

static __always_inline bool cgroup_matches(struct task_struct *task) {
    const struct chosen_cgroups *chosen = settings.by_cgroup ? entry(&chosen_cgroups, 0) : NULL;
    if (!chosen)
        return false;
    struct cgroup *cgroup = task->cgroups->dfl_cgrp;
    for (int depth = 0; depth < DEEPEST_CGROUP; depth++) {
        if (is_chosen(chosen, cgroup->kn->id))
            return true;
        struct cgroup_subsys_state *parent = cgroup->self.parent;
        if (!parent)
            break;
        cgroup = parent->cgroup;
    }
    return false;
}

static __always_inline bool has_changing_targets(void) {
    return settings.comm_count || settings.by_cgroup;
}

// Names and cgroups change under a running task, so they are looked at every time.
static __always_inline bool is_target(struct task_struct *task) {
    if (member_bits(task->pid) & MEMBER)
        return true;
    if (!has_changing_targets() || !(comm_matches(task) || cgroup_matches(task)))
        return false;
    if (!control.targets_known || is_systoll(task) || task->flags & PF_KTHREAD)
        return false;
    return control.pid_ns_level == 0 || visible_id(task);
}

static __always_inline void read_own_usage(struct task_struct *task, __u64 *usage,
                                           __u64 false_queue_ns) {
    usage[USAGE_CPU_NS] = task->se.sum_exec_runtime;
    usage[USAGE_WORKER_CPU_NS] = is_worker(task) ? usage[USAGE_CPU_NS] : 0;
    usage[USAGE_RUNNABLE_NS] = runnable_ns(task) - false_queue_ns;
    usage[USAGE_MINOR_FAULTS] = task->min_flt;
    usage[USAGE_MAJOR_FAULTS] = task->maj_flt;
    usage[USAGE_VOLUNTARY_SWITCHES] = task->nvcsw;
    usage[USAGE_INVOLUNTARY_SWITCHES] = task->nivcsw;
    read_io(task, &usage[USAGE_READS]);
}

static __always_inline void read_usage(struct task_struct *task, __u64 *usage,
                                       __u64 false_queue_ns) {
    read_own_usage(task, usage, false_queue_ns);
    // An exiting task leaves its cgroup, and the figure would fall.
    const __u64 throttled = task->pid == task->tgid ? throttled_ns(task) : 0;
    if (throttled > usage[USAGE_THROTTLED_NS])
        usage[USAGE_THROTTLED_NS] = throttled;
}

static __always_inline void update_usage(struct thread_slot *thread, struct task_struct *task) {
    undo_false_queueing(thread, task);
    read_usage(task, thread->usage, thread->false_queue_ns);
}

static __always_inline void describe_process(struct process_slot *process,
                                             struct task_struct *task) {
    bpf_probe_read_kernel(process->comm, COMM_SIZE, task->group_leader->comm);
    // A thread that has exited stays behind when its process moves.
    if (!(task->flags & PF_EXITING) || !process->cgroup_id)
        process->cgroup_id = task->cgroups->dfl_cgrp->kn->id;
    if (has_seccomp(task))
        __sync_fetch_and_or(&process->flags, PROCESS_SECCOMP);
}

static __always_inline enum claim claim_for(struct task_struct *task) {
    return is_systoll(task) ? CLAIM_OWN : CLAIM_ANY;
}

// Fails at zero, when user space is about to recycle the slot.
static __always_inline bool hold_process(struct process_slot *process) {
    for (int attempt = 0; attempt < 3; attempt++) {
        const __u32 count = READ_ONCE(process->threads);
        if (count && __sync_val_compare_and_swap(&process->threads, count, count + 1) == count)
            return true;
    }
    return false;
}

// A process may end up with several slots; user space merges them by pid and start time.
static __always_inline __u32 join_process(struct task_struct *task) {
    __u32 *hint = &task_index.process_hints[(__u32)task->tgid % HINTS];
    const __u64 start_ns = task->group_leader->start_time;
    __u32 id = *hint;
    struct process_slot *process = entry(&processes, id);
    if (process && process->kernel_pid == (__u32)task->tgid && process->start_ns == start_ns &&
        hold_process(process))
        return id;
    id = pool_take(POOL_PROCESSES, claim_for(task));
    process = entry(&processes, id);
    if (!id || !process)
        return OVERFLOW_PROCESS;
    process->start_ns = start_ns;
    process->kernel_pid = task->tgid;
    process->pid = visible_id(task->group_leader);
    describe_process(process, task);
    __sync_lock_test_and_set(&process->threads, 1);
    *hint = id;
    if (task->tgid == bpf_get_current_task_btf()->tgid)
        announce_command(id);
    return id;
}

static __always_inline __u32 known_thread_id(struct task_struct *task) {
    const __u64 address = (__u64)task;
    const __u32 *id = bpf_map_lookup_elem(&thread_of_task, &address);
    return id ? *id : 0;
}

// The id of a target's slot, which is handed out on first use. 0 when there is no room.
static __always_inline __u32 adopt(struct task_struct *task) {
    __u32 id = known_thread_id(task);
    if (id)
        return id;
    id = pool_take(POOL_THREADS, claim_for(task));
    struct thread_slot *thread = entry(&threads, id);
    if (!id || !thread)
        return 0;
    thread->process = join_process(task);
    thread->tid = visible_id(task);
    thread->start_ns = task->start_time;
    thread->asleep_in = thread->unfinished.call = CALL_NONE;
    mark_unfollowed(thread, task, bpf_ktime_get_ns());
    bpf_probe_read_kernel(thread->comm, COMM_SIZE, task->comm);
    if (task->start_time < control.start_ns || !member_bits(task->pid))
        read_usage(task, thread->usage_base, 0);
    else
        thread->usage_base[USAGE_THROTTLED_NS] = throttled_ns(task);
    if (member_bits(task->pid) == BORN_MATCHING)
        set_member_bits(task->pid, 0);
    const __u64 address = (__u64)task;
    if (bpf_map_update_elem(&thread_of_task, &address, &id, BPF_NOEXIST)) {
        thread->tid = 0;  // the thread has not ended, and may change its name
        __sync_lock_test_and_set(&thread->state, THREAD_GONE);
        return known_thread_id(task);
    }
    thread->task = address;
    __sync_lock_test_and_set(&thread->state, THREAD_LIVE);
    return id;
}

static __always_inline void retire(struct task_struct *task, bool usage_is_final) {
    const __u64 address = (__u64)task;
    const __u32 id = known_thread_id(task);
    struct thread_slot *thread = entry(&threads, id);
    if (!id || !thread)
        return;
    if (usage_is_final)
        update_usage(thread, task);
    // If the entry stays, so must the slot. The next task at this address tries again.
    if (bpf_map_delete_elem(&thread_of_task, &address))
        return;
    thread->task = 0;
    __sync_lock_test_and_set(&thread->state, THREAD_GONE);
}

__noinline __u32 adopt_current(void) {
    struct task_struct *task = bpf_get_current_task_btf();
    const __u32 id = adopt(task);
    task_index.thread_hints[(__u32)task->pid % HINTS] = id;
    return id;
}

static __always_inline struct thread_slot *hinted_thread(struct task_struct *task, __u32 *id) {
    *id = task_index.thread_hints[(__u32)task->pid % HINTS];
    struct thread_slot *thread = entry(&threads, *id);
    return likely(thread && thread->task == (__u64)task) ? thread : NULL;
}

// The slot of the running task, which is a target. NULL, with an id of 0, when there is no room.
static __always_inline struct thread_slot *current_thread(struct task_struct *task, __u32 *id) {
    struct thread_slot *thread = hinted_thread(task, id);
    if (likely(thread))
        return thread;
    *id = adopt_current();
    return *id ? entry(&threads, *id) : NULL;
}
