// A log of small events for each CPU. Unlike a BPF ring buffer, it has no lock that CPUs share.
#pragma once

#include "request_abi.h"
#include "targets.bpf.h"

ARRAY_MAP(log_heads, struct log_head, 1, BPF_F_MMAPABLE);
ARRAY_MAP(logged_events, struct logged_event, 1, BPF_F_MMAPABLE);

// A message too short to be a report only wakes user space.
struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, REPORT_RING_BYTES);
} socket_reports SEC(".maps");

const volatile __u32 events_per_cpu;  // a power of two

// One run of a probe.
struct run {
    struct log_head *head;
    struct thread_slot *thread;  // that pays for it, if that is a target
    __u64 start_ns;              // 0 unless it is timed
    __u32 cpu;
    __u32 sequence;
};

static __always_inline struct run start_run(void) {
    struct run run = {.cpu = bpf_get_smp_processor_id()};
    run.head = entry(&log_heads, run.cpu);
    if (run.head && is_drawn_for_timing(&run.head->random))
        run.start_ns = bpf_ktime_get_ns();
    return run;
}

static __always_inline int finish_run(const struct run *run, enum request_probes set) {
    struct log_head *head = run->head;
    struct thread_slot *thread = run->thread;
    if (!head)
        return 0;
    if (thread)
        thread->in_flight.nested_probe_ns += head->usual_ns[set];
    struct cpu_counters *counters = run->start_ns ? entry(&cpu_counters, 0) : NULL;
    if (likely(!counters))
        return 0;
    const __u32 ns = cost_of_runs(run->start_ns);
    head->spent_ns[set] += ns;
    spend(GROUP_PACED, ns);
    if (!thread) {
        counters->bystander_probe_ns += ns;
        return 0;
    }
    head->usual_ns[set] += (ns >> TIMED_RUN_BITS) / 8 - head->usual_ns[set] / 8;
    thread->usage[USAGE_EVENT_PROBE_NS] += ns;
    if (is_window_open())
        thread->window.event_probe_ns += ns;
    return 0;
}

static __always_inline struct logged_event *reserve_event(struct run *run) {
    if (!run->head)
        return NULL;
    const __u32 place = __sync_fetch_and_add(&run->head->events, 1);
    run->sequence = place + 1;
    return entry(&logged_events, run->cpu * events_per_cpu + (place & (events_per_cpu - 1)));
}

static __always_inline void submit_event(const struct run *run, struct logged_event *event) {
    __u32 sequence = run->sequence;
#ifdef __TARGET_ARCH_x86
    barrier();
    *(volatile __u32 *)&event->sequence = sequence;
#else
    __sync_lock_test_and_set(&event->sequence, sequence);
#endif
    if (unlikely(!(sequence & (events_per_cpu / 4 - 1))))
        bpf_ringbuf_output(&socket_reports, &sequence, sizeof(sequence), BPF_RB_FORCE_WAKEUP);
}

// The running task's slot, if it is a target.
static __always_inline struct thread_slot *running_target(__u32 *id) {
    struct task_struct *task = bpf_get_current_task_btf();
    *id = 0;
    if (!is_target(task))
        return NULL;
    struct thread_slot *thread = hinted_thread(task, id);
    if (likely(thread))
        return thread;
    // A slot given to a dying task might miss the event that frees it.
    *id = task->flags & PF_EXITING ? 0 : adopt_current();
    return entry(&threads, *id);
}
