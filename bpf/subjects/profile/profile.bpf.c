// Samples the targets' stacks, on a CPU and asleep.
#include "descriptors.bpf.h"
#include "sleep_samples.bpf.h"

static __always_inline bool is_profiling(void) {
    return control.counting_since_ns && !control.has_ended;
}

__noinline __u64 object_in_hand(__u32 thread_id, __u32 call) {
    const struct thread_slot *thread = entry(&threads, thread_id);
    if (!thread || !roles_of(call))
        return OBJECT_NONE;
    return control.generation && thread->in_flight.generation == control.generation
               ? thread->objects.first
               : object_in_registers(bpf_get_current_task_btf(), call, SCRATCH_TICK);
}

static __always_inline void sample_cpu(void *ctx, struct actor *actor, __u64 ns) {
    struct task_struct *task = bpf_get_current_task_btf();
    const __u32 id = known_thread_id(task);
    const struct thread_slot *thread = entry(&threads, id);
    struct walk *walk = entry(&walks, WALKER_TIMER);
    struct pace *pace = entry(&paces, SAMPLER_CPU);
    if (!thread || !walk || !pace || thread->dormant)
        return;
    actor->thread_id = id;
    actor->in_flight = control.generation && thread->in_flight.generation == control.generation;
    const __u32 call = call_in_registers(task);
    // One that was held back until a call had returned belongs to neither the call nor the caller.
    if (call == CALL_NONE && !is_worker(task) && !(task->flags & PF_EXITING) &&
        has_just_returned((struct pt_regs *)bpf_task_pt_regs(task)))
        return;
    const __u64 halvings = halvings_of(pace, scheduler_clock()) +
                           (is_near_budget() ? CPU_HALVINGS_NEAR_BUDGET : 0) +
                           (traits_of(call) & TRAIT_PICKED ? 0 : profile.thinning);
    if (pace->count++ & ((1ULL << halvings) - 1))
        return;
    const __u64 start_ns = bpf_ktime_get_ns();
    struct stack_event *stack = &walk->stack;
    stack->sample = (struct sample_event){EVENT_ON_CPU, id, .object = object_in_hand(id, call),
                                          .ns = ns << halvings};
    stack->kernel_depth =
        clamp_to(bpf_get_stack(ctx, stack->kernel_frames, sizeof(stack->kernel_frames), 0),
                 sizeof(stack->kernel_frames)) /
        sizeof(__u64);
    walk_stack(walk, task, call, true);
    send_stack(walk);
    pay_for_walk(pace, start_ns, CPU_YIELD);
}

static __always_inline int on_interrupt(void *ctx, __u64 ns) {
    struct task_struct *task = bpf_get_current_task_btf();
    if (!is_profiling())
        return 0;
    struct actor actor = {.probe_start_ns = bpf_ktime_get_ns() - profile.interrupt_ns};
    if (is_target(task) && !is_systoll(task))
        sample_cpu(ctx, &actor, ns);
    finish_probe(&actor);
    return 0;
}

// A timer of our own, so that no program keeps step with it.
SEC("perf_event")
int on_sample_timer(void *ctx) {
    return on_interrupt(ctx, profile.period_ns);
}

// In its place where perf events are refused. The scheduler's tick is told from other timers by
// having charged CPU time to the running task.
SEC("tp_btf/hrtimer_expire_exit")
int on_tick(void *ctx) {
    struct task_struct *task = bpf_get_current_task_btf();
    struct pace *pace = entry(&paces, SAMPLER_CPU);
    const __u64 ticked_ns = task->utime + task->stime + task->pid;
    if (!pace || !task->pid || pace->ticked_ns == ticked_ns)
        return 0;
    pace->ticked_ns = ticked_ns;
    return on_interrupt(ctx, profile.period_ns);
}

SEC("tp_btf/sched_switch")
int on_sleep(__u64 *ctx) {
    struct task_struct *task = (struct task_struct *)ctx[1];
    if (ctx[0] || !task->__state || !is_target(task) || !is_profiling() || !sees_switches())
        return spend_dispatch(GROUP_PACED);
    const __u64 start_ns = begin_run();
    return sample_sleep() ? 0 : end_run(GROUP_PACED, start_ns);
}

// It writes a byte for each thread that it reports, so that user space can read the ring in
// between.
SEC("iter.s/task")
int find_sleeps(struct bpf_iter__task *ctx) {
    struct task_struct *task = ctx->task;
    if (!profile.census_ns)
        profile.census_ns = bpf_ktime_get_ns();
    if (!task || !(is_priming() || is_target(task)) || is_systoll(task))
        return 0;
    const char reported = true;
    if (find_sleep(task))
        bpf_seq_write(ctx->meta->seq, &reported, sizeof(reported));
    return 0;
}

struct memory_request memory_request OWN;

// Run on one process's threads. It writes a read_outcome. Unlike /proc/PID/mem, this
// needs no CAP_SYS_PTRACE, and cannot mistake another process for the one that is meant.
SEC("iter.s/task")
int read_memory(struct bpf_iter__task *ctx) {
    struct task_struct *task = ctx->task;
    __u64 size = READ_ONCE(memory_request.size);
    barrier_var(size);
    if (!task || !task->mm || size > MOST_READ_BYTES)
        return 0;
    char outcome = image_of(task) == memory_request.image ? READ_LOCKED : READ_GONE;
    if (outcome == READ_LOCKED && !are_mappings_locked(task))
        outcome = bpf_copy_from_user_task(memory_request.bytes, size,
                                          (void *)memory_request.address, task, 0)
                      ? READ_NOT_MAPPED
                      : READ_DONE;
    bpf_seq_write(ctx->meta->seq, &outcome, sizeof(outcome));
    return 0;
}

char kernel_name[LONGEST_KERNEL_NAME] OWN;

// Run directly. /proc/kallsyms is large, and may hide its addresses.
SEC("raw_tp")
int name_kernel_function(__u64 *ctx) {
    static const char format[] = "%ps";
    __u64 address = ctx[0];
    bpf_snprintf(kernel_name, sizeof(kernel_name), format, &address, sizeof(address));
    return 0;
}
