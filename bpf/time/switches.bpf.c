// Times the targets' sleeps from switch to switch, with no syscall probe. See sleeps.bpf.h.
//
// A task's call and its arguments are in its saved registers, so neither of these methods needs a
// syscall probe.
//
// Off a CPU, the probe on switches times each sleep, and the one on wake-ups tells who ended it.
// Every sleep of 1 ms or more is counted with its call, object and verdict. So are shorter ones, up
// to 2,000 a second on each CPU. Past that they are added up, and one in proportion to its length
// stands for the rest.
//
// Where a CPU switches so often that even this passes the budget, and with `--no-waits`, censuses
// take the probes' place. Each thread's time asleep is still exact. Censuses at random times share
// it out, and the tick asks for another when it finds one of the first 64 target threads in a new
// long sleep. So rare waits of 10 ms are still counted for themselves, as far as a third of the
// budget pays: a census takes about 1 us for each task on the host. It cannot read a path.
// `budget.switches.coverage_pct` in JSON says how much of the span had the probes.
//
// On a CPU, the time is exact, and each tick notes the call and the object that it finds. A call's
// kernel time is a mean of what the ticks and the windows say, each weighed by how sure it is. So a
// rare call that is long has its time, though no window met it. A program that keeps step with the
// tick gets too many ticks for its CPU time, or too few; its calls then go by the windows alone. A
// program's calls never cost more than its CPU time.
#include "sleep_evidence.bpf.h"
#include "wakers.bpf.h"

// Past this rate on a CPU, short sleeps are added up. One is drawn to stand for them, with a chance
// in proportion to its length.
enum { JUDGED_EVERY_NS = 500000, JUDGED_AT_ONCE = 64 };

// Censuses can miss a shorter one. If they take over, one of the latest stands for those they miss.
enum { MISSABLE_SLEEP_NS = 10 * LONG_SLEEP_NS };

// When this CPU will have paid for the short sleeps that it has judged, on the scheduler's clock.
KEYED_MAP(judging_paid_ns, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, __u64, 1);

// The running task pays for these probes, whoever they are about.
__noinline int book_runs(__u64 start_ns) {
    struct task_struct *task = bpf_get_current_task_btf();
    struct cpu_counters *counters = entry(&cpu_counters, 0);
    if (!counters)
        return 0;
    const __u32 ns = cost_of_runs(start_ns);
    spend(GROUP_SWITCHES, ns);
    __u32 id = 0;
    struct thread_slot *thread = hinted_thread(task, &id);
    barrier_var(thread);
    if (thread)
        thread->usage[USAGE_EVENT_PROBE_NS] += ns;
    else
        counters->bystander_probe_ns += ns;
    return 0;
}

static __always_inline int finish_run(__u64 start_ns) {
    return start_ns ? book_runs(start_ns) : 0;
}

static __always_inline struct thread_slot *slot_of(struct task_struct *task, __u32 *id) {
    struct thread_slot *thread = hinted_thread(task, id);
    if (likely(thread))
        return thread;
    *id = known_thread_id(task);
    return *id ? entry(&threads, *id) : NULL;
}

// What the arguments point to can be read only while the task is running.
__noinline int read_arguments(__u32 thread_id, __u32 call) {
    struct pt_regs *regs = registers_of(bpf_get_current_task_btf());
    struct thread_sleeps *sleeps = entry(&thread_sleeps, thread_id);
    const __u32 roles = roles_of(call);
    if (!sleeps)
        return 0;
    if (roles & ROLE_PATH)
        sleeps->present.object =
            identify_path(argument_for(regs, call, roles, ROLE_PATH), SCRATCH_SWITCH);
    else if ((__u32)saved_argument(regs, call, 1) == 1)
        bpf_probe_read_user(&sleeps->polled_fd, sizeof(sleeps->polled_fd),
                            (void *)saved_argument(regs, call, 0));
    return 0;
}

// For the running task, which is a target.
__noinline int leave_cpu(bool goes_to_sleep) {
    struct task_struct *task = bpf_get_current_task_btf();
    __u32 id = 0;
    struct thread_slot *thread = hinted_thread(task, &id);
    barrier_var(thread);
    if (unlikely(!thread)) {
        // A slot given to a dying task might miss the event that frees it.
        id = goes_to_sleep && !(task->flags & PF_EXITING) ? adopt_current() : 0;
        thread = id ? entry(&threads, id) : NULL;
    }
    struct thread_sleeps *sleeps = entry(&thread_sleeps, id);
    if (!thread || !sleeps)
        return 0;
    undo_false_queueing(thread, task);
    if (!goes_to_sleep)
        return 0;
    catch_up(id, thread, sleeps, task, task->nvcsw - 1, WRITER_SWITCH);
    const __u32 call = task->__state & TASK_STOPPED ? CALL_NONE : call_in_registers(task);
    sleeps->present = (struct sleep_note){.wait.call = call};
    sleeps->polled_fd = -1;
    sleeps->state_rule = NO_RULE;
    thread->disk_served_in = 0;
    sleeps->began_ns = sleeps->counted_ns;
    if (roles_of(call) & ROLE_PATH || class_of(call) == CLASS_POLL)
        read_arguments(id, call);
    return 0;
}

static __always_inline bool may_judge_short_sleep(__u64 now_ns) {
    __u64 *paid_ns = entry(&judging_paid_ns, 0);
    if (!paid_ns || *paid_ns > now_ns + (__u64)JUDGED_AT_ONCE * JUDGED_EVERY_NS)
        return false;
    *paid_ns = (*paid_ns > now_ns ? *paid_ns : now_ns) + JUDGED_EVERY_NS;
    return true;
}

// For a target that is getting a CPU. The scheduler has yet to add up its wait for that.
static __always_inline void end_sleep(struct task_struct *task) {
    __u32 id = 0;
    struct thread_slot *thread = slot_of(task, &id);
    struct thread_sleeps *sleeps = entry(&thread_sleeps, id);
    if (!thread || !sleeps || !sleeps->began_ns || sleeps->ended + 1 != (__u32)task->nvcsw)
        return;
    const __u64 now_ns = run_queue_of(task)->clock;
    const bool has_queued = is_marked_as_queued(task) && !thread->false_queue_from_ns;
    const __u64 clock_ns =
        (has_queued ? task->sched_info.last_queued : now_ns) - awake_ns(thread, task);
    const __u64 length_ns = less_by(clock_ns, sleeps->began_ns);
    __u64 ns = count_until(sleeps, clock_ns);
    sleeps->ended++;
    sleeps->began_ns = sleeps->found_ns = 0;
    if (!control.budget.counts_sleeps || !length_ns)
        return;
    __u64 count = 1;
    const bool is_pooled = length_ns < LONG_SLEEP_NS && !may_judge_short_sleep(now_ns);
    const bool is_drawn = !is_pooled || mix(now_ns, clock_ns) % LONG_SLEEP_NS < length_ns;
    if (is_drawn || thread->needs_verdict) {
        sleeps->present.wait.rule = sleeps->state_rule;
        describe_sleep(id, thread, sleeps, task, length_ns);
        note_verdict(thread, &sleeps->present.wait);
    }
    if (is_pooled) {
        sleeps->pooled_ns += ns;
        if (!is_drawn)
            return;
        ns = sleeps->pooled_ns;
        sleeps->pooled_ns = 0;
        count = (ns + length_ns / 2) / length_ns;
    }
    count_sleeps(id, &sleeps->present, ns, count, WRITER_SWITCH);
    if (length_ns < MISSABLE_SLEEP_NS && wins_draw(add_to_latest(&sleeps->drawn_from_ns, ns), ns))
        sleeps->typical = sleeps->present;
}

SEC("tp_btf/sched_switch")
int on_context_switch(__u64 *ctx) {
    const __u64 start_ns = begin_run();
    struct task_struct *previous = (struct task_struct *)ctx[1];
    struct task_struct *next = (struct task_struct *)ctx[2];
    if (!control.budget.has_switch_probes)
        return 0;
    if (is_target(previous))
        leave_cpu(!ctx[0] && previous->__state && !(previous->__state & TASK_DEAD));
    if (is_target(next))
        end_sleep(next);
    return finish_run(start_ns);
}

static __always_inline void note_wake_up(struct task_struct *task) {
    struct task_struct *running = bpf_get_current_task_btf();
    __u32 id = 0;
    struct thread_slot *thread = slot_of(task, &id);
    struct thread_sleeps *sleeps = entry(&thread_sleeps, id);
    const struct thread_waits *waits = entry(&thread_waits, id);
    if (!thread || !sleeps || !waits || !sleeps->began_ns)
        return;
    note_false_queueing(thread, task);
    struct wait_note *note = &sleeps->present.wait;
    // The probe on switches may be gone already, and a census's verdict then has to stand.
    sleeps->state_rule = rule_of_state(task, waits, note->call);
    if (describe_waker(&note->waker, running, task) && is_poll(class_of(note->call)) &&
        is_sending_signal(&note->waker, running))
        note->waker.facts |= WAKER_SENT_SIGNAL;
}

SEC("tp_btf/sched_waking")
int on_wake_up(__u64 *ctx) {
    const __u64 start_ns = begin_run();
    struct task_struct *task = (struct task_struct *)ctx[0];
    if (control.budget.counts_sleeps && is_target(task))
        note_wake_up(task);
    return finish_run(start_ns);
}

SEC("tp_btf/softirq_raise")
int on_softirq(__u64 *ctx) {
    note_softirq(ctx[0]);
    return spend_dispatch(GROUP_SWITCHES);
}
