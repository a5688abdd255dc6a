// Times the stalls that memory shortage causes, and watches kswapd.
#define PROBE_GROUP GROUP_STALLS
#include "charge.bpf.h"
#include "kswapd.bpf.h"
#include "reclaim_abi.h"

KEYED_MAP(stall_totals, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct stall_totals, 1);

struct stall_key {
    __u64 task;
    __u64 cause;
};

struct stall_start {
    __u64 start_ns;
    __u64 event_probe_ns;
};

// A window can close on a stall whose task then never stalls again, so old entries must give way.
KEYED_MAP(stalls, BPF_MAP_TYPE_LRU_HASH, struct stall_key, struct stall_start, 4096);

const volatile __u32 tick_ns;
// balance_dirty_pages lost four arguments when it began to pass its dirty_throttle_control.
const volatile __u32 throttle_has_control;

static __always_inline __u64 event_probe_ns(const struct actor *actor) {
    struct thread_slot *thread = entry(&threads, actor->thread_id);
    return thread ? thread->usage[USAGE_EVENT_PROBE_NS] : 0;
}

// kswapd, kcompactd and their like are there to wait.
static __always_inline bool is_kernel_thread(void) {
    return bpf_get_current_task_btf()->flags & PF_KTHREAD;
}

__noinline int count_stall(const struct actor *actor, __u32 cause, __u64 ns) {
    struct stall_totals *totals = entry(&stall_totals, 0);
    if (!actor || !totals || is_paused(PROBE_GROUP))
        return 0;
    __sync_fetch_and_add(&totals->counts[cause % STALL_CAUSES], 1);
    __sync_fetch_and_add(&totals->ns[cause % STALL_CAUSES], ns);
    struct thread_slot *thread = entry(&threads, actor->thread_id);
    if (settings.slow_ns && thread && actor->in_flight)
        thread->finished.stall_ns += ns;
    return add_duration(count_event(actor, ROW_STALL, cause, 0), ns);
}

__noinline int begin_stall(__u32 cause) {
    if (is_kernel_thread())
        return spend_dispatch(PROBE_GROUP);
    struct actor actor = {};
    identify_actor(&actor);
    const struct stall_key key = {bpf_get_current_task(), cause};
    const struct stall_start start = {actor.probe_start_ns, event_probe_ns(&actor)};
    if (bpf_map_update_elem(&stalls, &key, &start, BPF_ANY))
        count_loss(LOSS_NO_STALL_SLOT);
    finish_probe(&actor);
    return 0;
}

__noinline int end_stall(__u32 cause) {
    const struct stall_key key = {bpf_get_current_task(), cause};
    const struct stall_start *start = bpf_map_lookup_elem(&stalls, &key);
    if (!start)
        return spend_dispatch(PROBE_GROUP);
    struct actor actor = {};
    identify_actor(&actor);
    const __u64 ns = actor.probe_start_ns - start->start_ns;
    const __u64 probe_ns = event_probe_ns(&actor) - start->event_probe_ns;
    // A start from an earlier window may be that of another stall.
    const bool paired = has_counted_since(PROBE_GROUP, start->start_ns);
    bpf_map_delete_elem(&stalls, &key);
    if (paired)
        count_stall(&actor, cause, ns > probe_ns ? ns - probe_ns : 0);
    finish_probe(&actor);
    return 0;
}

// None of them reads its arguments, which differ between kernels.
#define TIME_STALL(tracepoint, cause)   \
    SEC("tp_btf/" #tracepoint "_end")   \
    int tracepoint##_end(void) {        \
        return end_stall(cause);        \
    }                                   \
    SEC("tp_btf/" #tracepoint "_begin") \
    int tracepoint##_begin(void) {      \
        return begin_stall(cause);      \
    }

TIME_STALL(mm_vmscan_direct_reclaim, STALL_DIRECT)
TIME_STALL(mm_vmscan_memcg_reclaim, STALL_CGROUP)
TIME_STALL(mm_compaction, STALL_COMPACTION)

// A write that may not block gets EAGAIN in place of the pause, and the tracepoint does not say so.
// io_uring tries each write that way first, in its polling thread or in whatever call the submitter
// is making, and leaves the pause to a worker.
static __always_inline bool will_not_sleep(struct task_struct *task) {
    if (task->flags & PF_IO_WORKER)
        return task->comm[4] == 's';  // iou-sqp, not iou-wrk
    struct pt_regs *regs = (struct pt_regs *)bpf_task_pt_regs(task);
    const int nr = saved_syscall_nr(regs);
    if (nr < 0)
        return false;
    const __u32 call = identify_call(task, nr);
    const __u32 traits = traits_of(call);
    if (traits & TRAIT_WRITE_FLAGS)
        return saved_argument(regs, call, 5) & RWF_NOWAIT;
    return !(traits & TRAIT_BYTES) && bpf_core_field_exists(task->io_uring) && task->io_uring;
}

// The tracepoint gives the sleep that is planned, in ticks. Nothing marks its end.
SEC("tp_btf/balance_dirty_pages")
int on_throttle(__u64 *ctx) {
    long pause = 0;
    if (throttle_has_control) {
        pause = (long)ctx[6];
        barrier_var(pause);  // keeps the two loads apart, each at a fixed offset
    } else {
        pause = (long)ctx[10];
    }
    if (pause <= 0 || is_kernel_thread() || will_not_sleep(bpf_get_current_task_btf()))
        return spend_dispatch(PROBE_GROUP);
    struct actor actor = {};
    identify_actor(&actor);
    count_stall(&actor, STALL_DIRTY, pause * tick_ns);
    finish_probe(&actor);
    return 0;
}

SEC("tp_btf/mm_vmscan_kswapd_wake")
int on_kswapd_wake(void) {
    struct kswapd *kswapd = current_kswapd(bpf_get_current_task_btf());
    if (kswapd && !is_paused(PROBE_GROUP))
        kswapd->wakeups++;
    return spend_dispatch(PROBE_GROUP);
}

// Run directly for each Sample. kswapd cannot be seen from inside a pid namespace in any other way.
SEC("raw_tp")
int read_kswapd_cpu(void) {
    struct kswapd_nodes *all = entry(&kswapds, 0);
    for (int node = 0; all && node < MAX_NODES; node++) {
        struct kswapd *kswapd = &all->nodes[node];
        struct task_struct *task = (struct task_struct *)kswapd->task;
        // It ends when its node's memory goes offline.
        if (task && BPF_CORE_READ(task, flags) & PF_KSWAPD)
            kswapd->cpu_ns = BPF_CORE_READ(task, se.sum_exec_runtime) - kswapd->base_cpu_ns;
    }
    return 0;
}
