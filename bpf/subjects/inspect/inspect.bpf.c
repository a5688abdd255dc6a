// Lists slow calls. Loaded only when asked for, and attached right after the syscall probes, whose
// timing of the call it uses.
#define PROBE_GROUP GROUP_SYSCALLS
#include "charge.bpf.h"
#include "file_paths.bpf.h"
#include "inspect_abi.h"

enum { SLOW_RING_BYTES = 1 << 22 };

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, SLOW_RING_BYTES);
} slow_calls SEC(".maps");

// It is too large for the BPF stack.
KEYED_MAP(slow_call_scratch, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct slow_call_event, 1);

// User space already has a full list of calls that are slower than this. It sets it.
__u64 slow_floor_ns OWN;

__noinline int describe_descriptor(struct slow_call_event *event, int fd) {
    struct file *file = fd >= 0 ? file_of_fd(fd) : NULL;
    if (!event)
        return 0;
    event->fd = file ? fd : -1;
    event->mode = BPF_CORE_READ(file, f_inode, i_mode);
    if ((event->mode & S_IFMT) == S_IFSOCK) {
        struct socket *socket = BPF_CORE_READ(file, private_data);
        event->socket_type = BPF_CORE_READ(socket, type);
        struct sock_common *common = (void *)BPF_CORE_READ(socket, sk);
        event->socket_family = BPF_CORE_READ(common, skc_family);
    }
    return write_path(&event->path, (__u64)BPF_CORE_READ(file, f_path.dentry));
}

__noinline int list_slow_call(__u32 thread_id, long result) {
    struct slow_call_event *event = entry(&slow_call_scratch, 0);
    const struct thread_slot *thread = entry(&threads, thread_id);
    const struct process_slot *process = thread ? entry(&processes, thread->process) : NULL;
    if (!event || !process)
        return 0;
    struct actor actor = {};
    identify_actor(&actor);
    actor.call = thread->in_flight.call;
    count_event(&actor, ROW_SLOW_CALL, 0, 0);
    if (thread->finished.cost_ns > slow_floor_ns) {
        event->call = actor.call;
        event->pid = process->pid;
        event->tid = thread->tid;
        __builtin_memcpy(event->comm, process->comm, COMM_SIZE);
        event->times = thread->finished;
        event->at_ns = thread->in_flight.start_ns - control.counting_since_ns;
        event->result = result;
        event->rule = thread->judged.call == event->call && !thread->calls_after_poll
                          ? thread->judged.rule
                          : 0;
        const __u32 traits = traits_of(event->call);
        const int argument = (int)saved_argument(
            (struct pt_regs *)bpf_task_pt_regs(bpf_get_current_task_btf()), event->call, 0);
        describe_descriptor(event, traits & TRAIT_FD_ARG0      ? argument
                                   : traits & TRAIT_RETURNS_FD ? (int)result
                                                               : -1);
        // Waking user space costs the target an interrupt.
        const bool is_filling =
            bpf_ringbuf_query(&slow_calls, BPF_RB_AVAIL_DATA) > SLOW_RING_BYTES / 8;
        if (bpf_ringbuf_output(&slow_calls, event, sizeof(*event),
                               is_filling ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP))
            count_loss(LOSS_SLOW_CALL);
    }
    finish_probe(&actor);
    return 0;
}

SEC("tp_btf/sys_exit")
int after_return(__u64 *ctx) {
    struct task_struct *task = bpf_get_current_task_btf();
    __u32 id = 0;
    struct thread_slot *thread = hinted_thread(task, &id);
    // Or the compiler repeats the test in a way that the verifier cannot follow.
    barrier_var(thread);
    if (!thread)
        return 0;
    if (thread->finished.cost_ns >= settings.slow_ns &&
        traits_of(thread->in_flight.call) & TRAIT_PICKED && !is_systoll(task))
        list_slow_call(id, (long)ctx[1]);
    thread->finished.cost_ns = 0;
    return 0;
}
