// Charges an event to the running task and to the syscall that it is in. An object that includes
// this defines PROBE_GROUP first.
#pragma once

#include "targets.bpf.h"

// The task on whose time a probe runs.
struct actor {
    __u64 probe_start_ns;
    __u32 is_target;
    __u32 thread_id;  // 0 if it is not a target, or has no slot
    __u32 call;       // CALL_NONE outside any syscall, which is nearly always a page fault
    __u32 in_flight;  // the syscall probes are timing that call
};

__noinline int identify_actor(struct actor *actor) {
    struct task_struct *task = bpf_get_current_task_btf();
    if (!actor)
        return 0;
    *actor = (struct actor){.probe_start_ns = bpf_ktime_get_ns(), .call = CALL_NONE};
    if (!is_target(task) || is_systoll(task))
        return 0;
    __u32 id = 0;
    struct thread_slot *thread = current_thread(task, &id);
    if (thread && thread->dormant)
        return 0;
    actor->is_target = true;
    actor->thread_id = id;
    if (thread && control.generation && thread->in_flight.generation == control.generation) {
        actor->call = thread->in_flight.call;
        actor->in_flight = true;
    } else if (!is_worker(task)) {
        // Reclaim for memory.high runs after sys_exit, while the registers still name the call.
        const int nr = saved_syscall_nr((struct pt_regs *)bpf_task_pt_regs(task));
        if (nr >= 0)
            actor->call = identify_call(task, nr);
    }
    return 0;
}

// Counts one event, if the actor is a target. Returns its row's id, or 0.
__noinline __u32 count_event(const struct actor *actor, enum row_kind kind, __u32 detail,
                             __u64 amount) {
    if (!actor || !actor->is_target || is_paused(PROBE_GROUP))
        return 0;
    const __u32 id = row_id(actor->thread_id, make_row_key(kind, detail, (__u16)actor->call));
    struct row *row = entry(&rows, id);
    if (!id || !row)
        return 0;
    if (kind == ROW_XEN_EVENT && amount)
        count_cell(id, CELL_SIZE + size_bucket(amount));
    add_sum(row, SUM_AMOUNT, amount, true);
    add_sum(row, SUM_COUNT, 1, true);
    return id;
}

__noinline int add_duration(__u32 id, __u64 ns) {
    struct row *row = entry(&rows, id);
    if (!id || !row)
        return 0;
    raise_max(row, ns, true);
    count_cell(id, CELL_TIME + time_bucket(ns));
    add_sum(row, SUM_SPENT_NS, ns, true);
    return 0;
}

// A probe's own time is never the program's. Returns that time.
__noinline int finish_probe(const struct actor *actor) {
    struct cpu_counters *counters = entry(&cpu_counters, 0);
    if (!actor || !counters)
        return 0;
    struct thread_slot *thread = entry(&threads, actor->thread_id);
    const __u32 spent_ns = bpf_ktime_get_ns() - actor->probe_start_ns + control.costs.dispatch_ns;
    spend(PROBE_GROUP, spent_ns);
    if (!actor->thread_id || !thread) {
        __sync_fetch_and_add(&counters->bystander_probe_ns, spent_ns);
        return (int)spent_ns;
    }
    thread->usage[USAGE_EVENT_PROBE_NS] += spent_ns;
    if (is_window_open())
        thread->window.event_probe_ns += spent_ns;
    if (actor->in_flight)
        thread->in_flight.nested_probe_ns += spent_ns;
    return (int)spent_ns;
}
