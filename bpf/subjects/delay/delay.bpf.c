// Adds a busy delay to each of the targets' calls, and counts their progress. Only `trial` loads
// it.
#include "delay_abi.h"
#include "descriptors.bpf.h"
#include "targets.bpf.h"

// Enough for the longest dose at 10 ns a clock read.
enum { MOST_SPINS = 2048 };
// An overrun longer than this was an interrupt's, and is not made up for.
enum { LONGEST_OVERRUN_NS = 200 };

struct progress_plan plan OWN;
__u64 lease_end_ns OWN;
__u32 spin_ns OWN;
__u32 only_tid OWN;

KEYED_MAP(delay_counts, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct delay_counts, 1);

// Run directly, for the kernel's clock and the kernel's id of the thread.
SEC("raw_tp")
int renew_delay(__u64 *ctx) {
    spin_ns = 0;
    barrier();
    only_tid = ctx[0] & DELAY_OWN_THREAD ? bpf_get_current_task_btf()->pid : 0;
    lease_end_ns = bpf_ktime_get_ns() + DELAY_LEASE_NS;
    barrier();
    spin_ns = ctx[0];
    return 0;
}

static __always_inline struct delay_counts *counts_if_tried(struct task_struct *task) {
    const __u32 tid = READ_ONCE(only_tid);
    const bool is_tried = is_target(task) ? !tid && task->tgid != 1 : (__u32)task->pid == tid;
    return is_tried ? entry(&delay_counts, 0) : NULL;
}

// A clock read is a large part of a short dose, so each spin makes up for the last one's overrun.
__noinline int spin(__u32 ns) {
    struct delay_counts *counts = entry(&delay_counts, 0);
    if (!counts)
        return 0;
    __u64 now_ns = bpf_ktime_get_ns();
    if (now_ns > READ_ONCE(lease_end_ns))
        return 0;
    const __u64 end_ns = now_ns + ns + counts->owed_ns;
    for (int spins = 0; spins < MOST_SPINS && now_ns < end_ns; spins++)
        now_ns = bpf_ktime_get_ns();
    const __s64 owed_ns = (__s64)(end_ns - now_ns);
    counts->owed_ns = owed_ns < 0 && owed_ns > -LONGEST_OVERRUN_NS ? owed_ns : 0;
    return 0;
}

static __always_inline bool is_progress_object(__u64 id) {
    for (int i = 0; i < MOST_PROGRESS_OBJECTS; i++) {
        if (plan.objects[i] == id)
            return id != OBJECT_NONE;
    }
    return false;
}

static __always_inline bool is_on_object(struct task_struct *task, struct pt_regs *regs,
                                         __u32 call) {
    if (roles_of(call) == ROLE_FD_IN_ARG0)
        return is_progress_object(
            identify_descriptor(task, saved_argument(regs, call, 0), SCRATCH_RETURN));
    struct call_objects found = {};
    find_objects(regs, call, SCRATCH_RETURN, &found);
    return is_progress_object(found.first) || is_progress_object(found.second);
}

// One probe does it all, since each costs about as much as a small dose.
SEC("tp_btf/sys_exit")
int on_return(__u64 *ctx) {
    struct task_struct *task = bpf_get_current_task_btf();
    struct pt_regs *regs = (struct pt_regs *)ctx[0];
    const long result = (long)ctx[1];
    const __u32 ns = READ_ONCE(spin_ns);
    struct delay_counts *counts = counts_if_tried(task);
    if (!counts)
        return 0;
    counts->calls++;
    if (ns)
        spin(ns);
    if (result < 0)
        return 0;
    __u64 call = identify_call(task, saved_syscall_nr(regs));
    barrier_var(call);
    const __u32 rule = call < CALL_COUNT ? plan.rules[call] : PROGRESS_NONE;
    if (rule == PROGRESS_NONE || (rule != PROGRESS_SUCCESS && !result))
        return 0;
    if (plan.on_object) {
        counts->lookups++;
        if (!is_on_object(task, regs, call))
            return 0;
    }
    counts->steps++;
    counts->progress += rule == PROGRESS_RESULT ? result : 1;
    return 0;
}

// Completions are posted by the thread that submitted them, or by its ring's own threads.
SEC("tp_btf/io_uring_complete")
int on_completion(__u64 *ctx __attribute__((unused))) {
    struct delay_counts *counts = counts_if_tried(bpf_get_current_task_btf());
    if (!counts)
        return 0;
    counts->steps++;
    counts->progress++;
    return 0;
}
