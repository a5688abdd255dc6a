// Logs when each target thread was off its CPU, and who woke it. That is what explains a request.
#pragma once

#include "event_log.bpf.h"
#include "sleepers.bpf.h"
#include "time_rows.bpf.h"

// Anything shorter passes for time on a CPU.
enum { SHORTEST_LOGGED_NS = 100000 };

const volatile __s64 preempt_count_offset;
const volatile __u32 hardirq_mask;

// It has the same index as the thread's slot.
struct departure {
    __u64 clock_ns;  // the scheduler's
    __u64 woken_ns;
    __u32 switches;  // the thread's, by which one that is stale is known
    __u32 waker;
    __u32 flags;
    __u32 padding;
};

ARRAY_MAP(departures, struct departure, 1, 0);

static __always_inline struct departure *departure_of(struct task_struct *task, __u32 *id) {
    if (!is_target(task))
        return NULL;
    if (unlikely(!hinted_thread(task, id)))
        *id = known_thread_id(task);
    return *id ? entry(&departures, *id) : NULL;
}

static __always_inline __u64 object_slept_on(struct task_struct *task, __u32 id, __u32 call) {
    const struct thread_slot *thread = entry(&threads, id);
    if (class_of(call) != CLASS_FUTEX)
        return object_in_registers(task, call, SCRATCH_SWITCH);
    const struct sleeper *sleeper = describe_sleeper(task, call, SCRATCH_SWITCH);
    return thread && sleeper && settings.objects ? identify_futex(sleeper, thread->process) : 0;
}

static __always_inline void log_off_cpu(struct run *run, struct task_struct *task, __u32 id,
                                        const struct departure *left, __u64 ns) {
    const bool has_slept = !(left->flags & OFF_CPU_PREEMPTED);
    const __u32 call = has_slept ? call_in_registers(task) : CALL_NONE;
    const __u64 object = call != CALL_NONE && class_of(call) != CLASS_EVENT_LOOP
                             ? object_slept_on(task, id, call)
                             : 0;
    struct logged_event *event = reserve_event(run);
    if (!event)
        return;
    event->kind = LOGGED_OFF_CPU;
    event->flags = left->flags;
    event->call = call;
    event->thread = id;
    event->waker = left->waker;
    event->time_ns = bpf_ktime_get_ns();
    event->off_cpu.ns = ns;
    event->off_cpu.object = object;
    // It can be woken before it has left.
    event->off_cpu.runnable_us = (left->woken_ns ? event->time_ns - left->woken_ns : ns) / 1000;
    event->off_cpu.sleep = task->nvcsw;
    struct task_struct *running = bpf_get_current_task_btf();
    const __u64 waited_ns = event->off_cpu.runnable_us * 1000ULL;
    const bool has_displaced =
        running->pid && bpf_core_field_exists(running->sched_info) &&
        2 * (left->clock_ns + ns - running->sched_info.last_arrival) > waited_ns;
    const __u64 *name = (const __u64 *)running->group_leader->comm;
    ((__u64 *)event->off_cpu.displaced)[0] = has_displaced ? name[0] : 0;
    ((__u64 *)event->off_cpu.displaced)[1] = name[1];
    submit_event(run, event);
}

SEC("tp_btf/sched_switch")
int on_thread_switch(__u64 *ctx) {
    struct run run = start_run();
    struct task_struct *previous = (struct task_struct *)ctx[1];
    struct task_struct *next = (struct task_struct *)ctx[2];
    const __u64 clock_ns = run_queue_of(previous)->clock;
    __u32 id = 0;
    struct departure *left = departure_of(previous, &id);
    if (left)
        *left = (struct departure){clock_ns, .switches = previous->nvcsw + previous->nivcsw,
                                   .flags = ctx[0] || !previous->__state       ? OFF_CPU_PREEMPTED
                                            : previous->__state & TASK_STOPPED ? OFF_CPU_STOPPED
                                                                               : 0};
    left = departure_of(next, &id);
    if (left && left->switches == (__u32)(next->nvcsw + next->nivcsw) && left->clock_ns &&
        clock_ns > left->clock_ns + SHORTEST_LOGGED_NS)
        log_off_cpu(&run, next, id, left, clock_ns - left->clock_ns);
    return finish_run(&run, PROBES_TIMELINE);
}

// A packet to this host is received in a softirq, which as a rule its sender runs.
SEC("tp_btf/sched_waking")
int on_thread_waking(__u64 *ctx) {
    struct run run = start_run();
    struct task_struct *running = bpf_get_current_task_btf();
    struct task_struct *woken = (struct task_struct *)ctx[0];
    __u32 id = 0;
    struct departure *left = departure_of(woken, &id);
    if (!left)
        return finish_run(&run, PROBES_TIMELINE);
    left->woken_ns = bpf_ktime_get_ns();
    const __u32 context = peek(preempt_count_of(running, preempt_count_offset));
    if (context & hardirq_mask || !is_target(running) || !hinted_thread(running, &id))
        return finish_run(&run, PROBES_TIMELINE);
    const __u32 class = class_of(call_in_registers(running));
    const bool is_own_doing = !(context & SERVING_SOFTIRQ);
    if (is_own_doing || class == CLASS_WRITE)
        left->waker = id;
    if (is_own_doing && class == CLASS_KILL && running->tgid != woken->tgid)
        left->flags |= OFF_CPU_SIGNALLED;
    return finish_run(&run, PROBES_TIMELINE);
}

SEC("tp_btf/sched_wakeup_new")
int on_thread_birth(__u64 *ctx) {
    struct run run = start_run();
    __u32 id = 0;
    run.thread = running_target(&id);
    struct logged_event *event = run.thread ? reserve_event(&run) : NULL;
    if (!event)
        return finish_run(&run, PROBES_TIMELINE);
    event->kind = LOGGED_BIRTH;
    event->thread = id;
    event->kernel_tid = ((struct task_struct *)ctx[0])->pid;
    event->time_ns = bpf_ktime_get_ns();
    submit_event(&run, event);
    return finish_run(&run, PROBES_TIMELINE);
}
