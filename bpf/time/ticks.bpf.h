// Samples where the targets' CPU time goes. No tracepoint marks the end of a fault or of an exit.
//
// The scheduler's tick is a sampling interrupt that the host pays for anyway. It is told from other
// timers by having charged CPU time to the running task.
#pragma once

#include "descriptors.bpf.h"
#include "sleep_census.bpf.h"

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

// Between the budget's windows. A tick that was held back until a call returned no longer knows
// which call that was.
__noinline int sample_calls(__u32 thread_id) {
    struct task_struct *task = bpf_get_current_task_btf();
    struct pt_regs *regs = (struct pt_regs *)bpf_task_pt_regs(task);
    struct thread_slot *thread = entry(&threads, thread_id);
    if (!thread || thread->dormant)
        return 0;
    const __u32 call = call_in_registers(task);
    thread->usage[USAGE_TICKS]++;
    if (!is_worker(task) && !(task->flags & PF_EXITING))
        thread->usage[USAGE_TICKS_IN_CALLS] += call != CALL_NONE || has_just_returned(regs);
    if (call == CALL_NONE || is_systoll(task))
        return 0;
    add_to_time_row(thread_id, call, TIME_TICKS, 1);
    const __u64 object = object_in_registers(task, call, SCRATCH_TICK);
    struct use *use =
        entry(&uses, find_or_admit_time_use(thread->process, call, object, WRITER_TICK));
    if (use)
        use->sums[TIME_TICKS]++;
    return 0;
}

// systoll samples itself with timers of its own.
SEC("tp_btf/hrtimer_expire_exit")
int on_timer(void) {
    if (settings.budgeted)
        watch_for_long_sleeps();
    struct task_struct *task = bpf_get_current_task_btf();
    const __u32 id = is_target(task) ? known_thread_id(task) : 0;
    struct thread_slot *thread = entry(&threads, id);
    if (!id || !thread)
        return spend_dispatch(GROUP_TICKS);
    const __u64 start_ns = begin_run();
    const __u64 grown_ns = task->utime + task->stime - thread->ticked_ns;
    const bool is_first = !thread->ticked_ns;
    thread->ticked_ns += grown_ns;
    if (settings.io && grown_ns)
        sample_kernel_time(thread, task, grown_ns);
    if (is_estimating() && is_between_windows() && !is_paused(GROUP_TICKS) &&
        ((grown_ns && !is_first) || is_systoll(task)))
        sample_calls(id);
    return end_run(GROUP_TICKS, start_ns);
}
