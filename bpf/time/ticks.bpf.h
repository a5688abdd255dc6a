// Samples where the targets' CPU time goes. No tracepoint marks the end of a fault or of an exit.
//
// The scheduler's tick is a sampling interrupt that the host pays for anyway. It is told from other
// timers by having charged CPU time to the running task.
#pragma once

#include "targets.bpf.h"

// `grown_ns` is what has been charged to the task since the last look.
static __always_inline void sample_kernel_time(struct thread_slot *thread, struct task_struct *task,
                                               __u64 grown_ns) {
    const __u32 system_ns = (__u32)task->stime - thread->ticked_system_ns;
    const __u32 faults = task->min_flt + task->maj_flt;
    const bool has_faulted = faults != thread->ticked_faults;
    thread->ticked_system_ns = task->stime;
    thread->ticked_faults = faults;
    // After ticks that were not seen, it is not known where the last one fell.
    if (thread->dormant || (system_ns && system_ns != grown_ns) || is_paused(GROUP_TICKS))
        return;
    thread->usage[USAGE_SAMPLES]++;
    if (!system_ns || is_worker(task))
        return;
    // The work that follows an interrupt has no call either.
    if (task->flags & PF_EXITING)
        thread->usage[USAGE_EXIT_SAMPLES]++;
    else if (has_faulted && saved_syscall_nr((struct pt_regs *)bpf_task_pt_regs(task)) < 0)
        thread->usage[USAGE_FAULT_SAMPLES]++;
}

// Between the budget's windows.
static __always_inline void sample_calls(struct thread_slot *thread, struct task_struct *task) {
    struct pt_regs *regs = (struct pt_regs *)bpf_task_pt_regs(task);
    thread->usage[USAGE_TICKS]++;
    if (!is_worker(task) && !(task->flags & PF_EXITING))
        thread->usage[USAGE_TICKS_IN_CALLS] +=
            saved_syscall_nr(regs) >= 0 || has_just_returned(regs);
}

// systoll samples itself with timers of its own.
SEC("tp_btf/hrtimer_expire_exit")
int on_timer(void) {
    struct task_struct *task = bpf_get_current_task_btf();
    const __u32 id = is_target(task) ? known_thread_id(task) : 0;
    struct thread_slot *thread = entry(&threads, id);
    struct control *ctl = entry(&control, 0);
    if (!id || !thread || !ctl)
        return spend_dispatch(GROUP_TICKS);
    const __u64 grown_ns = task->utime + task->stime - thread->ticked_ns;
    const bool is_first = !thread->ticked_ns;
    thread->ticked_ns += grown_ns;
    if (settings.io && grown_ns)
        sample_kernel_time(thread, task, grown_ns);
    if (is_between_windows() && !ctl->budget.leading_in && !is_paused(GROUP_TICKS) &&
        ((grown_ns && !is_first) || is_systoll(task, ctl)))
        sample_calls(thread, task);
    return spend_dispatch(GROUP_TICKS);
}
