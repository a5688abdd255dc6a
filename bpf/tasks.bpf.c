// Follows the targets through fork, exec and exit, and takes a census of them on request.
#include "targets.bpf.h"

enum { DEEPEST_ANCESTRY = 128 };

// Id in systoll's pid namespace -> root_flag bits.
KEYED_MAP(roots, BPF_MAP_TYPE_HASH, __u32, __u32, 1);

static __always_inline __u32 root_flags(__u32 id) {
    const __u32 *flags = bpf_map_lookup_elem(&roots, &id);
    return flags ? *flags : 0;
}

__noinline int descends_from_root(__u64 address) {
    struct control *ctl = entry(&control, 0);
    struct task_struct *task = (struct task_struct *)address;
    for (int depth = 0; ctl && depth < DEEPEST_ANCESTRY; depth++) {
        const __u32 pid = visible_id(BPF_CORE_READ(task, group_leader), ctl);
        if (!pid)
            break;
        if (root_flags(pid) & ROOT_PROCESS)
            return true;
        if (!settings.children)
            break;
        task = BPF_CORE_READ(task, real_parent);
    }
    return false;
}

static __always_inline bool is_program(struct task_struct *task, struct control *ctl) {
    return !(task->flags & PF_KTHREAD) && !is_systoll(task, ctl);
}

static __always_inline void seed(struct task_struct *task, struct control *ctl) {
    if (settings.everything || descends_from_root(address_of(task)))
        set_member_bits(task->pid, MEMBER | MEMBER_HEIR);
    else if (root_flags(visible_id(task, ctl)) & ROOT_THREAD)
        set_member_bits(task->pid, MEMBER);
}

static __always_inline void refresh(struct thread_slot *thread, struct task_struct *task) {
    read_usage(task, thread->usage);
    bpf_probe_read_kernel(thread->comm, COMM_SIZE, task->comm);
    struct process_slot *process = entry(&processes, thread->process);
    if (process && thread->process != OVERFLOW_PROCESS)
        describe_process(process, task);
}

static __always_inline __u32 call_asleep_in(struct task_struct *task) {
    if (!task->__state || task->flags & PF_EXITING)
        return CALL_NONE;
    // An io_uring worker has a copy of its creator's registers.
    if (!(task->__state & TASK_ASLEEP) || task->flags & PF_IO_WORKER)
        return CALL_OUTSIDE;
    const int nr = saved_syscall_nr((struct pt_regs *)bpf_task_pt_regs(task));
    return nr < 0 ? CALL_OUTSIDE : identify_call(task, nr);
}

// Visits every task in systoll's pid namespace.
SEC("iter/task")
int census(struct bpf_iter__task *ctx) {
    struct task_struct *task = ctx->task;
    struct control *ctl = entry(&control, 0);
    if (!ctl)
        return 0;
    if (!task) {
        ctl->census_ns = bpf_ktime_get_ns();
        return 0;
    }
    if (!is_program(task, ctl))
        return 0;
    if (ctl->seeding)
        seed(task, ctl);
    if (!is_target(task)) {
        // Moved out by someone else. It gives up its slot itself, when it next runs.
        struct thread_slot *former =
            has_changing_targets() ? entry(&threads, known_thread_id(task)) : NULL;
        if (former)
            former->asleep_in = CALL_NONE;
        return 0;
    }
    // A slot given to a dying task might miss the event that frees it.
    const __u32 id = task->flags & PF_EXITING ? known_thread_id(task) : adopt(task);
    struct thread_slot *thread = entry(&threads, id);
    if (!id || !thread)
        return 0;
    if (ctl->seeding && root_flags(thread->tid) & ROOT_AWAITS_EXEC)
        thread->dormant = true;
    refresh(thread, task);
    thread->asleep_in = call_asleep_in(task);
    if (task->__state & TASK_DEAD)
        thread->state = THREAD_ZOMBIE;
    return 0;
}

SEC("tp_btf/sched_process_fork")
int on_fork(__u64 *ctx) {
    struct task_struct *parent = (struct task_struct *)ctx[0];
    struct task_struct *child = (struct task_struct *)ctx[1];
    struct control *ctl = entry(&control, 0);
    if (!ctl)
        return 0;
    struct thread_slot *stale = entry(&threads, known_thread_id(child));
    if (stale && stale->task && stale->start_ns != child->start_time)
        retire(child, false);

    bool member = false;
    if (settings.everything)
        member = ctl->targets_known && is_program(child, ctl) && visible_id(child, ctl);
    else if (member_bits(parent->pid) & MEMBER_HEIR)
        member = settings.children || parent->tgid == child->tgid;
    set_member_bits(child->pid, member ? MEMBER | MEMBER_HEIR : 0);
    spend(GROUP_RARE, 4 * ctl->costs.dispatch_ns);  // for its exec, exit and free too
    return 0;
}

SEC("tp_btf/sched_process_exec")
int on_exec(__u64 *ctx) {
    struct task_struct *task = (struct task_struct *)ctx[0];
    const __u32 old_tid = ctx[1];
    // A thread that is not the leader takes over the leader's tid.
    if (old_tid != (__u32)task->pid)
        set_member_bits(task->pid, member_bits(old_tid));
    if (!is_target(task))
        return 0;
    __u32 id = 0;
    struct thread_slot *thread = current_thread(task, &id);
    if (!thread)
        return 0;
    refresh(thread, task);
    thread->dormant = false;  // its execve may have fallen between windows
    return 0;
}

SEC("tp_btf/sched_process_exit")
int on_exit(__u64 *ctx) {
    struct task_struct *task = (struct task_struct *)ctx[0];
    if (!is_target(task)) {
        if (has_changing_targets())
            retire(task, false);
        return 0;
    }
    const __u64 start_ns = settings.budgeted ? bpf_ktime_get_ns() : 0;
    const __u32 id = adopt_current();
    struct thread_slot *thread = entry(&threads, id);
    if (!id || !thread)
        return 0;
    refresh(thread, task);
    // Nearly all that following a task costs is in giving it a slot.
    if (settings.budgeted)
        spend(GROUP_RARE, bpf_ktime_get_ns() - start_ns);
    thread->asleep_in = CALL_NONE;
    struct process_slot *process = entry(&processes, thread->process);
    if (process && thread->process != OVERFLOW_PROCESS && task->signal->live.counter == 0)
        __sync_fetch_and_or(&process->flags, PROCESS_EXITED);
    thread->state = THREAD_EXITED;
    return 0;
}

// Only now is the task's CPU time final: at exit it is up to a tick behind.
SEC("tp_btf/sched_process_free")
int on_free(__u64 *ctx) {
    retire((struct task_struct *)ctx[0], true);
    return 0;
}

// Run directly by systoll's calibrating thread, to take the path of a target or of a bystander.
SEC("raw_tp")
int introduce_self(__u64 *ctx) {
    struct task_struct *task = bpf_get_current_task_btf();
    struct control *ctl = entry(&control, 0);
    if (!ctl)
        return 0;
    if (!ctl->self_kernel_pid)
        ctl->self_kernel_pid = task->tgid;
    else if (ctl->self_kernel_pid != (__u32)task->tgid)
        ctl->budget.warden_kernel_pid = task->tgid;
    ctl->pid_ns_level = task->thread_pid->level;
    struct upid *upid = upid_at(task, ctl->pid_ns_level);
    ctl->pid_ns = (__u64)BPF_CORE_READ(upid, ns);
    if (!ctl->targets_known)
        ctl->start_ns = bpf_ktime_get_ns();
    set_member_bits(task->pid, ctx[0] == SELF_AS_TARGET ? MEMBER : 0);
    return (int)adopt_current() | (takes_syscall_tracepoints(task) ? SELF_ALREADY_TRACED : 0);
}
