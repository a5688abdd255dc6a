// Measures the CPU time of each target within a window, since the scheduler's own figure lags by up
// to a tick.
#include "connections.bpf.h"

static __always_inline __u64 later_of(__u64 left, __u64 right) {
    return left > right ? left : right;
}

// A call that the window cuts still gets the CPU time that it took within the window.
static __always_inline void charge_open_call(struct thread_slot *thread, struct task_struct *task,
                                             __u32 generation, __u64 cpu_ns, __u64 end_ns) {
    __u32 call = thread->in_flight.call;
    if (thread->in_flight.generation == generation) {
        const __u64 inside_ns = end_ns - thread->in_flight.start_ns;
        if ((__s64)inside_ns < 0)
            return;
        cpu_ns = inside_ns < cpu_ns ? inside_ns : cpu_ns;
    } else {
        const int nr = saved_syscall_nr((struct pt_regs *)bpf_task_pt_regs(task));
        if (thread->returned_in == generation || nr < 0 || is_worker(task))
            return;
        call = identify_call(task, nr);
    }
    if (traits_of(call) & TRAIT_NO_RETURN || task->flags & PF_EXITING)
        return;
    thread->window.open_call = call;
    thread->window.open_call_ns += cpu_ns;
}

// For a slice that lies within the window. The kernel may skip a probe, so the last switch that was
// seen may have been to another task. Then the fair class's own mark has to serve.
static __always_inline __u64 cpu_of_slice(const struct cpu_budget *cpu, struct task_struct *task,
                                          __u64 longest_ns) {
    if (cpu->slice_task == (__u64)task)
        return task->se.sum_exec_runtime - cpu->slice_cpu_ns;
    const __u64 cpu_ns = task->se.sum_exec_runtime - task->se.prev_sum_exec_runtime;
    return cpu_ns < longest_ns ? cpu_ns : longest_ns;
}

// The running task has had the CPU until now.
__noinline int end_slice(bool switching, bool preempted) {
    struct task_struct *task = bpf_get_current_task_btf();
    struct cpu_budget *cpu = entry(&cpu_budgets, 0);
    if (!cpu)
        return 0;
    const struct budget *budget = &control.budget;
    const __u64 now_ns = bpf_ktime_get_ns();
    const __u64 start_ns = later_of(cpu->slice_start_ns, budget->window_start_ns);
    const __u64 end_ns = budget->window_end_ns ?: now_ns;
    const bool whole = switching && start_ns == cpu->slice_start_ns && end_ns == now_ns;
    cpu->slice_start_ns = now_ns;
    if (!budget->window_start_ns || end_ns <= start_ns || !is_target(task))
        return 0;
    const __u32 id = known_thread_id(task);
    struct thread_slot *thread = entry(&threads, id);
    if (!id || !thread || thread->dormant)
        return 0;
    const __u64 cpu_ns = whole ? cpu_of_slice(cpu, task, end_ns - start_ns) : end_ns - start_ns;
    const __u64 probe_ns = switching ? 2 * control.costs.dispatch_ns : 0;
    // The window switch itself takes a CPU once the window has closed.
    const bool counts = switching && !budget->window_end_ns;
    const bool sleeps = counts && !preempted && task->__state;
    thread->window.cpu_ns += cpu_ns;
    thread->window.event_probe_ns += probe_ns;
    thread->window.sleeps += sleeps;
    thread->window.preemptions += counts && !sleeps;
    charge_open_call(thread, task, control.generation, cpu_ns, end_ns);
    return 0;
}

SEC("tp_btf/sched_switch")
int on_switch(__u64 *ctx) {
    struct cpu_budget *cpu = entry(&cpu_budgets, 0);
    if (!cpu)
        return 0;
    end_slice(true, ctx[0]);
    cpu->slice_task = ctx[2];
    cpu->slice_cpu_ns = ((struct task_struct *)ctx[2])->se.sum_exec_runtime;
    spend(GROUP_SYSCALLS, 2 * control.costs.dispatch_ns);
    return 0;
}

// Run on each CPU once the window has closed.
SEC("raw_tp")
int end_last_slice(void) {
    return end_slice(false, false);
}

// These two are run directly, for the kernel's clock: ours differs in a time namespace. The
// argument has a bit for each group to start or to pause, and above them a generation.
SEC("raw_tp")
int open_groups(__u64 *ctx) {
    const __u64 now_ns = bpf_ktime_get_ns();
    for (int group = 0; group < GROUP_STANDING; group++) {
        if (ctx[0] >> group & 1)
            control.budget.since_ns[group] = now_ns;
    }
    control.budget.window_end_ns = 0;
    control.budget.window_start_ns = ctx[0] & OPEN_AS_WINDOW ? now_ns : 0;
    control.generation = ctx[0] >> 32;
    return 0;
}

SEC("raw_tp")
int close_groups(__u64 *ctx) {
    control.budget.window_end_ns = bpf_ktime_get_ns();
    if (ctx[0] & START_ESTIMATING) {
        control.budget.is_estimating = true;
        control.budget.counts_sleeps = control.budget.has_switch_probes;
    }
    for (int group = 0; group < GROUP_STANDING; group++) {
        if (ctx[0] >> group & 1)
            control.budget.since_ns[group] = 0;
    }
    return 0;
}
