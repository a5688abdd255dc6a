// Samples the user stacks behind syscalls, and lists slow calls. Loaded only when asked for, and
// attached right after the syscall probes, whose timing of the call it uses.
#define PROBE_GROUP GROUP_SYSCALLS
#include "unwind.bpf.h"

// User space already has a full list of calls that are slower than this. It sets it.
__u64 slow_floor_ns;

static __always_inline void write_head(struct event_head *head, enum event_kind kind,
                                       const struct thread_slot *thread) {
    const struct process_slot *process = entry(&processes, thread->process);
    *head = (struct event_head){.kind = kind, .call = thread->in_flight.call, .tid = thread->tid};
    if (!process)
        return;
    head->pid = process->pid;
    head->start_ns = process->start_ns;
    __builtin_memcpy(head->comm, process->comm, COMM_SIZE);
}

// One stack stands for each period of time in the chosen calls, so dear calls get more of them.
__noinline int sample_stack(__u32 thread_id, __u64 ns) {
    struct workbench *bench = entry(&workbench, 0);
    const struct thread_slot *thread = entry(&threads, thread_id);
    if (!bench || !thread)
        return 0;
    bench->owed_ns += ns;
    if (bench->owed_ns < bench->due_ns)
        return 0;
    struct actor actor = {};
    identify_actor(&actor);
    struct stack_event *stack = &bench->stack;
    write_head(&stack->head, EVENT_STACK, thread);
    stack->cost_ns = bench->owed_ns;
    stack->depth = stack->whole = stack->unruled = 0;
    bench->owed_ns = 0;
    bench->due_ns = STACK_PERIOD_NS / 2 + bpf_get_prandom_u32() % STACK_PERIOD_NS;
    bench->registers =
        saved_registers((struct pt_regs *)bpf_task_pt_regs(bpf_get_current_task_btf()));
    const __u32 abi = stack->head.call >> CALL_NR_BITS;
    const __u64 most = abi == CALL_ABI_I386 || abi == CALL_ABI_ARM ? 1 : MOST_FRAMES;
    for (__u64 depth = 0; depth < most && add_frame(depth); depth++)
        continue;
    // Until the rules are known, the next one comes soon.
    if (stack->unruled)
        bench->due_ns /= 4;
    if (!send(stack, sizeof(*stack), stack->unruled))
        count_loss(LOSS_STACK);
    finish_probe(&actor);
    return 0;
}

__noinline int describe_descriptor(int fd) {
    struct workbench *bench = entry(&workbench, 0);
    struct file *file = fd >= 0 ? file_of_fd(fd) : NULL;
    if (!bench)
        return 0;
    bench->file.fd = file ? fd : -1;
    bench->file.mode = BPF_CORE_READ(file, f_inode, i_mode);
    if ((bench->file.mode & S_IFMT) == S_IFSOCK) {
        struct socket *socket = BPF_CORE_READ(file, private_data);
        bench->file.socket_type = BPF_CORE_READ(socket, type);
        struct sock_common *common = (void *)BPF_CORE_READ(socket, sk);
        bench->file.socket_family = BPF_CORE_READ(common, skc_family);
    }
    return write_path((__u64)BPF_CORE_READ(file, f_path.dentry));
}

__noinline int list_slow_call(__u32 thread_id, long result) {
    struct workbench *bench = entry(&workbench, 0);
    const struct thread_slot *thread = entry(&threads, thread_id);
    const struct control *ctl = entry(&control, 0);
    if (!bench || !thread || !ctl)
        return 0;
    struct actor actor = {};
    identify_actor(&actor);
    actor.call = thread->in_flight.call;
    count_event(&actor, ROW_SLOW_CALL, 0, 0);
    if (thread->finished.cost_ns > slow_floor_ns) {
        struct file_event *event = &bench->file;
        write_head(&event->head, EVENT_SLOW_CALL, thread);
        event->times = thread->finished;
        event->at_ns = thread->in_flight.start_ns - ctl->counting_since_ns;
        event->result = result;
        const __u32 traits = traits_of(event->head.call);
        const int argument = (int)saved_argument(
            (struct pt_regs *)bpf_task_pt_regs(bpf_get_current_task_btf()), event->head.call, 0);
        describe_descriptor(traits & TRAIT_FD_ARG0      ? argument
                            : traits & TRAIT_RETURNS_FD ? (int)result
                                                        : -1);
        if (!send(event, sizeof(*event), false))
            count_loss(LOSS_SLOW_CALL);
    }
    finish_probe(&actor);
    return 0;
}

SEC("tp_btf/sys_exit")
int after_return(__u64 *ctx) {
    struct task_struct *task = bpf_get_current_task_btf();
    const struct control *ctl = entry(&control, 0);
    __u32 id = 0;
    struct thread_slot *thread = hinted_thread(task, &id);
    barrier_var(
        thread);  // or the compiler repeats the test in a way that the verifier cannot follow
    if (!ctl || !thread || !(thread->finished.cost_ns | thread->finished.held_ns))
        return 0;
    const struct finished_call *call = &thread->finished;
    if (traits_of(thread->in_flight.call) & TRAIT_PICKED && !is_systoll(task, ctl)) {
        if (settings.slow_ns && call->cost_ns >= settings.slow_ns)
            list_slow_call(id, (long)ctx[1]);
        if (settings.stacks == STACKS_BY_COST && call->cost_ns > call->wait_ns)
            sample_stack(id, call->cost_ns - call->wait_ns);
        if (settings.stacks == STACKS_BY_HELD && call->held_ns)
            sample_stack(id, call->held_ns);
    }
    thread->finished.cost_ns = thread->finished.held_ns = 0;
    return 0;
}
