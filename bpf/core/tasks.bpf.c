// Follows the targets through fork, exec and exit, and takes a census of them on request.
#include "dead_tasks.bpf.h"
#include "kswapd.bpf.h"
#include "owners.bpf.h"
#include "sleep_census.bpf.h"
#include "ticks.bpf.h"
#include "wait_census.bpf.h"

enum { DEEPEST_ANCESTRY = 128, MOST_TRACERS = 32 };

// Id in systoll's pid namespace -> root_flag bits.
KEYED_MAP(roots, BPF_MAP_TYPE_HASH, __u32, __u32, 1);

static __always_inline __u32 root_flags(__u32 id) {
    const __u32 *flags = bpf_map_lookup_elem(&roots, &id);
    return flags ? *flags : 0;
}

__noinline int descends_from_root(__u64 address) {
    struct task_struct *task = (struct task_struct *)address;
    for (int depth = 0; depth < DEEPEST_ANCESTRY; depth++) {
        const __u32 pid = visible_id(BPF_CORE_READ(task, group_leader));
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

static __always_inline bool is_program(struct task_struct *task) {
    return !(task->flags & PF_KTHREAD) && !is_systoll(task);
}

static __always_inline void seed(struct task_struct *task) {
    if (settings.everything || descends_from_root(address_of(task)))
        set_member_bits(task->pid, MEMBER_HEIR);
    else if (root_flags(visible_id(task)) & ROOT_THREAD)
        set_member_bits(task->pid, MEMBER);
}

static __always_inline void refresh(struct thread_slot *thread, struct task_struct *task) {
    update_usage(thread, task);
    bpf_probe_read_kernel(thread->comm, COMM_SIZE, task->comm);
    struct process_slot *process = entry(&processes, thread->process);
    if (!process || thread->process == OVERFLOW_PROCESS)
        return;
    const __u64 cgroup_id = process->cgroup_id;
    describe_process(process, task);
    if (task->pid == task->tgid || task->flags & PF_EXITING || process->cgroup_id != cgroup_id)
        announce_cgroup_of(task);
}

static __always_inline __u32 call_asleep_in(struct task_struct *task) {
    if (!task->__state || task->__state & TASK_NEW || task->flags & PF_EXITING)
        return CALL_NONE;
    // Waking a thread on an idle CPU can take as long as its sleep did.
    if (!(task->__state & (TASK_ASLEEP | TASK_WAKING)) || is_worker(task))
        return CALL_OUTSIDE;
    const int nr = saved_syscall_nr((struct pt_regs *)bpf_task_pt_regs(task));
    return nr < 0 ? CALL_OUTSIDE : identify_call(task, nr);
}

// A thread that has not run since the last census is still asleep on the same object.
static __always_inline void note_sleep(struct thread_slot *thread, struct task_struct *task,
                                       __u32 booking, bool has_run) {
    const __u32 call = call_asleep_in(task);
    const bool is_known = !has_run && call == thread->asleep_in && is_named(thread->asleep_on);
    thread->asleep_in = call;
    if (!settings.objects)
        return;
    if (booking && thread->in_flight.generation == booking)
        thread->asleep_on = thread->objects.first;
    else if (!is_known)
        thread->asleep_on = object_in_registers(task, call, SCRATCH_CENSUS);
}

// Visits every task in systoll's pid namespace.
SEC("iter/task")
int census(struct bpf_iter__task *ctx) {
    struct task_struct *task = ctx->task;
    if (!control.census_ns)
        time_census();
    if (!task || !is_program(task))
        return 0;
    if (control.seeding)
        seed(task);
    if (!is_target(task)) {
        // Moved out by someone else. It gives up its slot itself, when it next runs.
        struct thread_slot *former =
            has_changing_targets() ? entry(&threads, known_thread_id(task)) : NULL;
        if (former)
            former->asleep_in = former->unfinished.call = CALL_NONE;
        return 0;
    }
    // A slot given to a dying task might miss the event that frees it.
    const __u32 id = task->flags & PF_EXITING ? known_thread_id(task) : adopt(task);
    struct thread_slot *thread = entry(&threads, id);
    if (!id || !thread)
        return 0;
    if (settings.budgeted && control.sampling && finds_same_sleep(id, thread, task)) {
        watch_after_census(id, thread, task);
        return 0;
    }
    if (control.seeding && root_flags(thread->tid) & ROOT_AWAITS_EXEC)
        thread->dormant = true;
    const bool has_run = thread->usage[USAGE_CPU_NS] != task->se.sum_exec_runtime;
    const bool counts_sleeps = settings.budgeted && control.budget.counts_sleeps;
    const __u32 booking = counts_sleeps ? 0 : control.booking;
    refresh(thread, task);
    note_false_queueing(thread, task);
    const struct wait booked = {
        {READ_ONCE(thread->booked_ns[WAIT_BLOCKED]), READ_ONCE(thread->booked_ns[WAIT_RUNNABLE])}};
    barrier();
    note_sleep(thread, task, booking, has_run);
    if (booking)
        book_wait(thread, task, booked);
    else
        thread->unfinished = (struct unfinished_call){.call = thread->asleep_in};
    if (settings.waits)
        find_wait(id, thread, task, booking, has_run);
    if (settings.budgeted) {
        follow_sleep(id, thread, task, counts_sleeps);
        watch_after_census(id, thread, task);
    }
    if (!control.generation && !control.sampling)
        mark_unfollowed(thread, task, control.census_ns);
    if (task->__state & TASK_DEAD)
        thread->state = THREAD_ZOMBIE;
    return 0;
}

// It spares a fork storm beside the targets two searches for each task.
static __always_inline bool may_have_slot(struct task_struct *task) {
    return has_changing_targets() || member_bits(task->pid);
}

__noinline int count_fork(void) {
    struct task_struct *task = bpf_get_current_task_btf();
    const __u32 call = call_in_registers(task);
    __u32 id = 0;
    if (traits_of(call) & TRAIT_FORKS && current_thread(task, &id))
        add_to_time_row(id, call, TIME_CALLS, 1);
    return 0;
}

// Unlike sched_process_fork, this fires for the workers of io_uring and vhost too.
SEC("tp_btf/task_newtask")
int on_new_task(__u64 *ctx) {
    const __u64 start_ns = begin_run();
    struct task_struct *parent = bpf_get_current_task_btf();
    struct task_struct *child = (struct task_struct *)ctx[0];
    bool member = false;
    if (settings.everything)
        member = control.targets_known && is_program(child) && visible_id(child);
    else if (member_bits(parent->pid) == MEMBER_HEIR)
        member = settings.children || parent->tgid == child->tgid;
    set_member_bits(child->pid, member ? MEMBER_HEIR : 0);
    if (!member && is_target(child))
        set_member_bits(child->pid, BORN_MATCHING);
    // An earlier task at this address may have been freed unseen. That is too rare to be worth a
    // search for each fork between windows; the slot is then retired with this task.
    const bool may_be_stale = may_have_slot(child) && !is_between_windows();
    struct thread_slot *stale = may_be_stale ? entry(&threads, known_thread_id(child)) : NULL;
    if (stale && stale->task && stale->start_ns != child->start_time)
        retire(child, false);
    if (is_estimating() && is_target(parent))
        count_fork();
    return end_run(GROUP_STANDING, start_ns);
}

SEC("tp_btf/sched_process_exec")
int on_exec(__u64 *ctx) {
    struct task_struct *task = (struct task_struct *)ctx[0];
    const __u32 old_tid = ctx[1];
    const __u64 start_ns = begin_spending();
    // A thread that is not the leader takes over the leader's tid.
    if (old_tid != (__u32)task->pid)
        set_member_bits(task->pid, member_bits(old_tid));
    // The helpers that the kernel runs, such as modprobe, begin as kernel threads.
    if (settings.everything && control.targets_known && is_program(task) && visible_id(task))
        set_member_bits(task->pid, MEMBER_HEIR);
    __u32 id = 0;
    struct thread_slot *thread = is_target(task) ? current_thread(task, &id) : NULL;
    if (thread) {
        refresh(thread, task);
        announce_command(thread->process);
        thread->dormant = false;  // its execve may have fallen between windows
    }
    return spend_since(GROUP_STANDING, start_ns);
}

static __always_inline void note_exit(struct thread_slot *thread, struct task_struct *task) {
    thread->asleep_in = CALL_NONE;
    thread->usage[USAGE_EXITS] = settings.budgeted;
    struct process_slot *process = entry(&processes, thread->process);
    if (process && thread->process != OVERFLOW_PROCESS) {
        process->cgroup_id = task->cgroups->dfl_cgrp->kn->id;
        if (task->signal->live.counter == 0)
            __sync_fetch_and_or(&process->flags, PROCESS_EXITED);
    }
}

SEC("tp_btf/sched_process_exit")
int on_exit(__u64 *ctx) {
    struct task_struct *task = (struct task_struct *)ctx[0];
    if (!is_target(task)) {
        if (has_changing_targets())
            retire(task, false);
        return spend_dispatch(GROUP_EXITS);
    }
    if (is_between_windows() && !known_thread_id(task))
        return spend_dispatch(GROUP_EXITS);
    const __u64 start_ns = begin_spending();
    const __u32 id = adopt_current();
    struct thread_slot *thread = entry(&threads, id);
    if (id && thread) {
        refresh(thread, task);
        note_exit(thread, task);
        struct thread_waits *waits = settings.waits ? entry(&thread_waits, id) : NULL;
        if (waits && !is_between_windows())
            count_leftover_waits(id, thread, waits, task, control.generation, WRITER_EXIT);
        thread->window.exits = is_window_open();
        thread->state = THREAD_EXITED;
    }
    return spend_since(GROUP_EXITS, start_ns);
}

// A freed task has no id left by which to tell whether it is visible, so that is known from its
// birth.
static __always_inline bool was_born_a_target(struct task_struct *task) {
    if (task->start_time < control.start_ns || is_systoll(task))
        return false;
    const __u32 bits = member_bits(task->pid);
    return bits == BORN_MATCHING ? comm_matches(task) || cgroup_matches(task) : bits;
}

// Only now is the task's CPU time final: at exit it is up to a tick behind.
SEC("tp_btf/sched_process_free")
int on_free(__u64 *ctx) {
    struct task_struct *task = (struct task_struct *)ctx[0];
    const __u64 start_ns = begin_run();
    if (!may_have_slot(task))
        return end_run(GROUP_STANDING, start_ns);
    const __u32 id = known_thread_id(task);
    struct thread_slot *thread = entry(&threads, id);
    if (id && thread) {
        // The exit probe may have been detached.
        if (settings.budgeted && !thread->usage[USAGE_EXITS]) {
            note_exit(thread, task);
            announce_cgroup_of(task);
        }
        struct thread_waits *waits = settings.waits ? entry(&thread_waits, id) : NULL;
        if (waits && waits->ended.object == OBJECT_EXIT && !is_between_windows())
            count_outside_wait(id, thread, waits, task, control.generation, WRITER_FREE, false);
        count_last_sleeps(id, thread, task);
        retire(task, true);
    } else if (settings.budgeted && was_born_a_target(task)) {
        add_to_dead_sum(task);
    }
    return end_run(GROUP_STANDING, start_ns);
}

// The ids of cgroup v1 overlap with those of v2.
static __always_inline bool is_unified(const struct cgroup *cgroup) {
    return cgroup->root->hierarchy_id == 0;
}

// The next two are attached only for targets by cgroup: one may come and go again between two
// censuses.
SEC("tp_btf/cgroup_attach_task")
int on_move(__u64 *ctx) {
    return is_unified((struct cgroup *)ctx[0]) ? announce_cgroup(address_of((void *)ctx[0])) : 0;
}

__noinline int choose_by_name(__u64 address) {
    struct chosen_cgroups *chosen = entry(&chosen_cgroups, 0);
    struct kernfs_node *node = BPF_CORE_READ((struct cgroup *)address, kn);
    __u64 name[CGROUP_NAME_WORDS] = {};
    bpf_probe_read_kernel_str(name, sizeof(name), BPF_CORE_READ(node, name));
    if (chosen && is_chosen(chosen, key_of_cgroup_name(name)))
        swap_chosen(chosen, 0, BPF_CORE_READ(node, id));
    return 0;
}

// User space hears of it, and chooses it if the name alone could not tell.
SEC("tp_btf/cgroup_mkdir")
int on_new_cgroup(__u64 *ctx) {
    if (!is_unified((struct cgroup *)ctx[0]))
        return 0;
    const __u64 address = address_of((void *)ctx[0]);
    choose_by_name(address);
    return announce_cgroup(address);
}

// Run directly, for the kernel's clock: ours differs in a time namespace.
SEC("raw_tp")
int begin_trace(__u64 *ctx) {
    control.counting_since_ns = bpf_ktime_get_ns();
    barrier();
    control.generation = ctx[0];
    return 0;
}

// sys_enter and sys_exit.
__u64 syscall_tracepoints[2] OWN;

// Run directly, with the descriptors of our links to those two in the halves of the argument.
SEC("raw_tp")
int find_tracepoints(__u64 *ctx) {
    for (int i = 0; i < 2; i++) {
        struct file *file = file_of_fd(ctx[0] >> 32 * i);
        struct bpf_raw_tp_link *link = BPF_CORE_READ(file, private_data);
        syscall_tracepoints[i] = (__u64)BPF_CORE_READ(link, btp, tp);
    }
    return 0;
}

__noinline int count_probes_on(__u64 tracepoint) {
    char *probes = (char *)BPF_CORE_READ((struct tracepoint *)tracepoint, funcs);
    int count = 0;
    for (; count < MOST_TRACERS; count++, probes += bpf_core_type_size(struct tracepoint_func)) {
        if (!BPF_CORE_READ((struct tracepoint_func *)probes, func))
            break;
    }
    return count;
}

// Run directly. Everyone's probes on the two, ours among them.
SEC("raw_tp")
int count_syscall_probes(void) {
    return count_probes_on(syscall_tracepoints[0]) + count_probes_on(syscall_tracepoints[1]);
}

// Run directly by systoll's calibrating thread, to take the path of a target or of a bystander.
SEC("raw_tp")
int introduce_self(__u64 *ctx) {
    struct task_struct *task = bpf_get_current_task_btf();
    if (!control.self_kernel_pid)
        control.self_kernel_pid = task->tgid;
    else if (control.self_kernel_pid != (__u32)task->tgid)
        control.budget.switch_kernel_pid = task->tgid;
    control.pid_ns_level = task->thread_pid->level;
    struct upid *upid = upid_at(task, control.pid_ns_level);
    control.pid_ns = (__u64)BPF_CORE_READ(upid, ns);
    if (!control.targets_known)
        control.start_ns = bpf_ktime_get_ns();
    struct cgroup *root = BPF_CORE_READ(task, nsproxy, cgroup_ns, root_cset, dfl_cgrp);
    control.own_cgroup_root = BPF_CORE_READ(root, kn, id);
    announce_cgroup((__u64)root);
    set_member_bits(task->pid, (__u32)ctx[0] == SELF_AS_TARGET ? MEMBER : 0);
    const __u32 id = adopt_current();
    struct thread_slot *thread = entry(&threads, id);
    const __u64 key = make_row_key(ROW_SYSCALL, 0, (__u16)(ctx[0] >> 32));
    if (id && thread)
        find_or_add(&thread->chains[chain_of(key)], key, false, CLAIM_OWN);
    return (int)id | (takes_syscall_tracepoints(task) ? SELF_ALREADY_TRACED : 0);
}
