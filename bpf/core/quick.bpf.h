// For probes on frequent events of the running task, which are too quick to time themselves. An
// object that includes this defines PROBE_GROUP first.
#pragma once

#include "targets.bpf.h"

// NULL unless the task is a target, and is being counted. With no room for it, the id is 0.
static __always_inline struct thread_slot *counted_thread(struct task_struct *task, __u32 *id) {
    if (!is_target(task) || is_paused(PROBE_GROUP) || is_systoll(task)) {
        spend_dispatch(PROBE_GROUP);
        return NULL;
    }
    struct thread_slot *thread = current_thread(task, id);
    if (unlikely(!thread))
        return entry(&threads, 0);
    return thread->dormant ? NULL : thread;
}

// `weight` is the probe's cost, in probes that do nothing.
static __always_inline int book_quick_probe(struct thread_slot *thread, __u32 weight) {
    const __u32 ns = weight * control.costs.dispatch_ns;
    thread->usage[USAGE_EVENT_PROBE_NS] += ns;
    thread->in_flight.nested_probe_ns += ns;
    if (is_window_open())
        thread->window.event_probe_ns += ns;
    spend(PROBE_GROUP, ns);
    return 0;
}
