// Counts and times every syscall of the targets.
//
// Each function or helper call costs a return thunk on mitigated CPUs, so the usual path is
// inlined and calls only the clock. Work that can wait happens outside the two clock reads.
#include "aio.bpf.h"
#include "buffered.bpf.h"
#include "uses.bpf.h"
#include "wait_returns.bpf.h"

const volatile __u8 short_time_buckets[SHORT_TIMES];

// REALTIME, MONOTONIC, their RAW and COARSE forms, BOOTTIME and TAI; not the CPU-time clocks.
enum { VDSO_CLOCKS = 1 << 0 | 1 << 1 | 1 << 4 | 1 << 5 | 1 << 6 | 1 << 7 | 1 << 11 };

enum { NEARBY_ROWS = 6 };

static __always_inline __u32 fast_time_bucket(__u64 ns) {
    barrier_var(ns);
    return likely(ns < SHORT_TIMES) ? short_time_buckets[ns] : time_bucket(ns);
}

static __always_inline void add_cell(struct row *row, __u32 id, __u32 cell, bool shared) {
    if (!shared) {
        const __u32 chunk_id = row->chunks[cell / CHUNK_CELLS % ROW_CHUNKS];
        struct chunk *chunk = entry(&chunks, chunk_id);
        if (likely(chunk_id && chunk)) {
            chunk->cells[cell % CHUNK_CELLS]++;
            return;
        }
    }
    count_cell(id, cell);
}

static __always_inline void add_result(struct row *row, __u32 id, const struct outcome *out,
                                       bool shared) {
    const __u32 traits = traits_of(out->call);
    if (unlikely(traits & TRAIT_NO_STATUS))
        return;
    if (likely(has_succeeded(out))) {
        add_sum(row, SUM_AMOUNT, out->result, shared);
        if (traits & TRAIT_BYTES) {
            add_sum(row, SUM_BUFFERED_BYTES, out->result * out->read_from_cache, shared);
            add_sum(row, SUM_WRITTEN_BYTES, out->result * out->wrote_to_cache, shared);
            add_cell(row, id, CELL_SIZE + size_bucket(out->result), shared);
        }
    } else if (!is_restart_code(out->result)) {
        add_sum(row, SUM_ERRORS, 1, shared);
        add_cell(row, id, CELL_ERRNO + (-out->result < ERRNO_CELLS ? -out->result : 0), shared);
    }
}

// Only the histogram is clamped per call. The sums are not, which would bias them.
static __always_inline __u64 cost_of(const struct outcome *out, const struct call_costs *costs) {
    const __u64 inner_ns = costs->inner_ns + out->nested_probe_ns;
    const __u64 spent_ns = out->elapsed_ns - out->wait_ns;
    return costs->crossing_ns + (spent_ns > inner_ns ? spent_ns - inner_ns : 0) + out->wait_ns;
}

static __always_inline void add_time(struct row *row, __u32 id, const struct outcome *out,
                                     const struct call_costs *costs, bool shared) {
    const __u64 inner_ns = costs->inner_ns + out->nested_probe_ns;
    add_sum(row, SUM_SPENT_NS, out->elapsed_ns - out->wait_ns, shared);
    add_sum(row, SUM_INNER_NS, inner_ns, shared);
    const __u64 cost_ns = cost_of(out, costs);
    raise_max(row, cost_ns, shared);
    add_cell(row, id, CELL_TIME + fast_time_bucket(cost_ns), shared);
}

static __always_inline void add_untimed(struct row *row, const struct outcome *out, bool shared) {
    add_sum(row, SUM_UNTIMED, 1, shared);
    add_sum(row, SUM_SPENT_NS, out->elapsed_ns, shared);  // 0, unless a window cut the call
}

static __always_inline void add_outcome(struct row *row, __u32 id, const struct outcome *out,
                                        const struct call_costs *costs, bool shared) {
    add_sum(row, SUM_CROSSING_NS, costs->crossing_ns, shared);
    add_sum(row, SUM_PROBE_NS, costs->probe_ns, shared);
    if (out->timed)
        add_time(row, id, out, costs, shared);
    else
        add_untimed(row, out, shared);
    if (out->wait_ns) {
        add_sum(row, SUM_BLOCKED_NS, out->blocked_ns, shared);
        add_sum(row, SUM_RUNNABLE_NS, out->runnable_ns, shared);
    }
    add_result(row, id, out, shared);
    barrier();  // user space looks at the cells only when the sums have changed
    add_sum(row, SUM_COUNT, 1, shared);
}

// Any row, any outcome.
__noinline int record(__u32 thread_id, const struct outcome *out) {
    if (!out)
        return 0;
    const __u32 id = row_id(thread_id, make_row_key(ROW_SYSCALL, 0, out->call));
    struct row *row = entry(&rows, id);
    if (!id || !row)
        return 0;
    if (row->shared)
        add_outcome(row, id, out, &control.costs, true);
    else
        add_outcome(row, id, out, &control.costs, false);
    return 0;
}

// What becomes of an interrupted call is known only after its sys_exit.
__noinline int count_interruption(__u32 thread_id, __u32 call, bool restarted) {
    struct thread_slot *thread = entry(&threads, thread_id);
    const __u32 id = row_id(thread_id, make_row_key(ROW_SYSCALL, 0, (__u16)call));
    struct row *row = entry(&rows, id);
    if (thread)
        thread->interrupted_code = 0;
    if (!id || !row)
        return 0;
    if (restarted) {
        add_sum(row, SUM_RESTARTS, 1, true);
    } else {
        count_cell(id, CELL_ERRNO + EINTR);
        add_sum(row, SUM_ERRORS, 1, true);
    }
    return 0;
}

// Between windows, later calls may have come and gone unseen.
static __always_inline bool is_interrupted(const struct thread_slot *thread) {
    return thread->interrupted_code &&
           (!settings.budgeted || thread->returned_in == control.generation);
}

static __always_inline void count_bystander(void) {
    struct cpu_counters *counters = entry(&cpu_counters, 0);
    if (counters)
        counters->bystander_calls++;
    if (settings.budgeted)
        spend(GROUP_SYSCALLS, 2 * control.costs.dispatch_ns);
}

// Once a window has closed, only the window switch's calls are counted: it is timing the probes.
static __always_inline bool is_counting(struct task_struct *task) {
    if (settings.budgeted && unlikely(!control.budget.since_ns[GROUP_SYSCALLS]))
        return control.generation && (__u32)task->tgid == control.budget.switch_kernel_pid;
    return control.generation;
}

static __always_inline void begin_counted_io(struct thread_slot *thread, struct task_struct *task) {
    thread->io.generation = control.generation;
    read_io(task, thread->io.first);
    read_io(task, thread->io.last);
}

// The same at the return of a call that began earlier, and that the kernel has counted already.
static __always_inline void begin_counted_io_late(struct thread_slot *thread,
                                                  const struct outcome *out) {
    begin_counted_io(thread, bpf_get_current_task_btf());
    const __u32 traits = traits_of(out->call);
    const __u64 bytes = out->result > 0 ? out->result : 0;
    if (!(traits & TRAIT_ACCOUNTED))
        return;
    if (traits & (TRAIT_READS_ARG0 | TRAIT_READS_ARG1) && thread->io.first[IO_READS]) {
        thread->io.first[IO_READS]--;
        thread->io.first[IO_READ_BYTES] -= bytes;
    }
    if (traits & (TRAIT_WRITES_ARG0 | TRAIT_WRITES_ARG2) && thread->io.first[IO_WRITES]) {
        thread->io.first[IO_WRITES]--;
        thread->io.first[IO_WRITE_BYTES] -= bytes;
    }
}

// The probes are calibrated in a tight loop. A program that calls seldom runs them from cold
// caches, so the budget times some of their runs, and is charged what those take beyond their
// booking.
static __always_inline void begin_timed_run(void) {
    const __u64 start_ns = begin_run();
    struct cpu_budget *cpu = start_ns ? entry(&cpu_budgets, 0) : NULL;
    if (cpu) {
        cpu->timed_from_ns = start_ns;
        cpu->spent_before_ns = cpu->spent_ns[GROUP_SYSCALLS];
    }
}

__noinline int book_cold_run(void) {
    struct cpu_budget *cpu = entry(&cpu_budgets, 0);
    if (!cpu)
        return 0;
    const __u64 booked_ns = cpu->spent_ns[GROUP_SYSCALLS] - cpu->spent_before_ns;
    const __s64 excess_ns =
        (__s64)(cost_of_runs(cpu->timed_from_ns) - (booked_ns << TIMED_RUN_BITS));
    const __s64 cold_ns = cpu->cold_ns + excess_ns;
    cpu->timed_from_ns = 0;
    __u32 id = 0;
    struct thread_slot *thread = hinted_thread(bpf_get_current_task_btf(), &id);
    barrier_var(thread);
    // One clock read is too rough to correct a thread's figures by less than this.
    if (thread && excess_ns > (__s64)control.costs.probe_ns << TIMED_RUN_BITS) {
        book_probe_time(thread, excess_ns);
        return 0;
    }
    // Quick runs make up for slow ones that follow soon, but save up no credit.
    cpu->cold_ns = cold_ns > 0 ? 0 : cold_ns > -FILL_EVERY_NS ? cold_ns : -FILL_EVERY_NS;
    if (cold_ns > 0)
        spend(GROUP_SYSCALLS, cold_ns);
    return 0;
}

static __always_inline int end_timed_run(void) {
    const struct cpu_budget *cpu = settings.budgeted ? entry(&cpu_budgets, 0) : NULL;
    return cpu && unlikely(cpu->timed_from_ns) ? book_cold_run() : 0;
}

static __always_inline int begin_call(__u64 *ctx, struct task_struct *task) {
    if (!is_counting(task))
        return 0;
    spend(GROUP_SYSCALLS, control.costs.probe_ns / 2);
    const __u32 call = identify_call(task, ctx[1]);
    const __u32 traits = traits_of(call);
    __u32 thread_id = 0;
    struct thread_slot *thread = current_thread(task, &thread_id);
    if (unlikely(thread && thread->dormant)) {
        if (!(traits & TRAIT_EXECS))
            return 0;
        thread->dormant = false;
    }
    if (unlikely(traits & TRAIT_NO_RETURN)) {
        const struct outcome out = {.call = call};
        return record(thread_id, &out);
    }
    if (unlikely(!thread))
        return 0;

    struct call_in_flight *flight = &thread->in_flight;
    if (unlikely(is_interrupted(thread)))
        count_interruption(thread_id, flight->call, true);
    if (unlikely(flight->generation == control.generation))
        count_loss(LOSS_MISSED_EXIT);
    flight->call = call;
    flight->nested_probe_ns = 0;
    flight->added_pages = 0;
    if (settings.slow_ns)
        thread->finished.stall_ns = 0;
    if (settings.budgeted && unlikely(thread->io.generation != control.generation))
        begin_counted_io(thread, task);
    if (settings.objects)
        note_objects(thread, task, (struct pt_regs *)ctx[0], call);
    mark_schedule(&flight->sched, task);
    flight->start_ns = bpf_ktime_get_ns();
    barrier();
    flight->generation = control.generation;
    return 0;
}

SEC("tp_btf/sys_enter")
int on_enter(__u64 *ctx) {
    struct task_struct *task = bpf_get_current_task_btf();
    if (!is_target(task)) {
        count_bystander();
        return 0;
    }
    begin_timed_run();
    begin_call(ctx, task);
    return end_timed_run();
}

static __always_inline void note_return(struct thread_slot *thread, struct task_struct *task,
                                        const struct outcome *out) {
    thread->in_flight.call = out->call;
    thread->interrupted_code = is_restart_code(out->result) ? -out->result : 0;
    thread->returned_in = control.generation;
    if (!settings.budgeted)
        return;
    thread->window.open_call_ns = 0;
    read_io(task, thread->io.last);
}

static __always_inline void end_wait(struct thread_slot *thread, struct wait wait,
                                     struct outcome *out) {
    out->wait_ns = wait.ns[WAIT_BLOCKED] + wait.ns[WAIT_RUNNABLE];
    out->blocked_ns = close_wait(thread, WAIT_BLOCKED, wait.ns[WAIT_BLOCKED]);
    out->runnable_ns = close_wait(thread, WAIT_RUNNABLE, wait.ns[WAIT_RUNNABLE]);
}

// Whether a return with no entry ends a sleep that began before counting did. Within a window
// sleeps.bpf.h counts those. A call that seccomp refuses has no entry either, and never slept.
static __always_inline bool slept_since_before(const struct thread_slot *thread,
                                               struct task_struct *task, __u32 call) {
    if (thread->returned_in == control.generation || is_window_open())
        return false;
    return thread->asleep_in == call ||
           (!has_seccomp(task) && switches_of(task) != thread->in_flight.sched.switches);
}

// The CPU time, within this window, of a call that began before it.
static __always_inline __u64 cut_call_ns(const struct thread_slot *thread) {
    const struct cpu_budget *cpu = entry(&cpu_budgets, 0);
    if (!cpu || !is_window_open() || thread->returned_in == control.generation)
        return 0;
    const __u64 opened_ns = control.budget.window_start_ns;
    const __u64 since_ns = cpu->slice_start_ns > opened_ns ? cpu->slice_start_ns : opened_ns;
    return thread->window.open_call_ns + clamp_to((__s64)(bpf_ktime_get_ns() - since_ns), ~0ULL);
}

// An exit with no entry: the call was refused by seccomp, began before tracing did, or has no slot.
// Returns whether it is a call to count.
__noinline int end_unpaired(__u32 thread_id, int nr, long result, struct outcome *out) {
    struct thread_slot *thread = entry(&threads, thread_id);
    if (!thread || !out || thread->dormant)
        return false;
    struct task_struct *task = bpf_get_current_task_btf();
    *out = (struct outcome){
        .call = identify_call(task, nr),
        // A call that seccomp traps reports its own number.
        .result = result == nr && has_seccomp(task) ? 0 : result,
        .elapsed_ns = thread_id ? cut_call_ns(thread) : 0,
    };
    if (traits_of(out->call) & TRAIT_FORKS && result == 0)
        return false;  // the child's first return; the parent's is the call
    if (nr == -1) {
        // rt_sigreturn has wiped its number, so it cannot be named.
        if (!thread_id)
            count_loss(LOSS_NO_ROW);
        return false;
    }
    undo_false_queueing(thread, task);
    if (thread_id && slept_since_before(thread, task, out->call)) {
        const __u64 elapsed_ns = counted_part_of(&thread->in_flight, bpf_ktime_get_ns());
        end_wait(thread, wait_of_sleeper(&thread->in_flight.sched, task, elapsed_ns), out);
    }
    if (settings.budgeted && thread_id && thread->io.generation != control.generation)
        begin_counted_io_late(thread, out);
    if (thread_id)
        note_return(thread, task, out);
    else if (is_restart_code(result))
        count_interruption(0, out->call, true);  // with no slot, its fate cannot be followed
    return true;
}

static __always_inline void note_cache_use(struct outcome *out, struct pt_regs *regs, __u32 traits,
                                           __u64 added_pages) {
    const __u32 first = saved_argument(regs, out->call, 0);
    if (traits & (TRAIT_READS_ARG0 | TRAIT_READS_ARG1)) {
        const __u32 second = saved_argument(regs, out->call, 1);
        out->read_from_cache = is_buffered(traits & TRAIT_READS_ARG0 ? first : second, added_pages);
        out->added_pages = added_pages;
        added_pages = 0;  // of a copy, they may all be the source's
    }
    if (traits & (TRAIT_WRITES_ARG0 | TRAIT_WRITES_ARG2)) {
        const __u32 third = saved_argument(regs, out->call, 2);
        out->wrote_to_cache = is_buffered(traits & TRAIT_WRITES_ARG0 ? first : third, added_pages);
    }
}

// Searches a few rows inline, so that a hot row pushed down its chain costs what was calibrated.
static __always_inline struct row *nearby_row(struct thread_slot *thread, __u64 key, __u32 *id) {
    *id = thread->chains[chain_of(key)];
    for (int depth = 0; depth < NEARBY_ROWS && *id; depth++) {
        struct row *row = entry(&rows, *id);
        if (unlikely(!row) || likely(row->key == key))
            return row;
        *id = row->next;
    }
    return NULL;
}

static __always_inline int finish_call(__u64 *ctx, struct task_struct *task,
                                       struct thread_slot *thread, __u32 thread_id) {
    if (!is_counting(task))
        return 0;
    spend(GROUP_SYSCALLS, control.costs.probe_ns / 2);
    // For the functions that take an outcome, so that on the usual path `out` stays in registers.
    // Linux 6.1 has no stack to spare for a second one.
    struct outcome copy;
    if (unlikely(!thread || thread->in_flight.generation != control.generation)) {
        copy = (struct outcome){};
        if (!end_unpaired(thread_id, saved_syscall_nr((struct pt_regs *)ctx[0]), (long)ctx[1],
                          &copy))
            return 0;
        if (roles_of(copy.call))
            count_uses(thread_id, &copy);
        if (settings.waits && thread) {
            count_waits(thread, thread_id, &copy);
            note_exchange(thread, (struct pt_regs *)ctx[0], &copy);
        }
        return record(thread_id, &copy);
    }

    struct call_in_flight *flight = &thread->in_flight;
    struct outcome out = {
        .call = flight->call,
        .timed = true,
        .result = (long)ctx[1],
        .elapsed_ns = bpf_ktime_get_ns() - flight->start_ns,
        .nested_probe_ns = flight->nested_probe_ns,
    };
    flight->generation = 0;
    // The fast monotonic clock may step back a few nanoseconds while it is being adjusted.
    if (unlikely((__s64)out.elapsed_ns < 0))
        out.elapsed_ns = 0;
    if (settings.slow_ns)
        thread->finished.runnable_ns = 0;
    if (switches_of(task) != flight->sched.switches) {
        undo_false_queueing(thread, task);
        const struct wait wait = wait_of_awake(&flight->sched, task, out.elapsed_ns);
        end_wait(thread, wait, &out);
        if (settings.slow_ns)
            thread->finished.runnable_ns = wait.ns[WAIT_RUNNABLE];
    }
    note_return(thread, task, &out);
    if (!count_waits_quickly(thread, thread_id, &out)) {
        copy = out;
        count_waits(thread, thread_id, &copy);
    }
    note_exchange(thread, (struct pt_regs *)ctx[0], &out);
    const __u32 traits = traits_of(out.call);
    if (settings.page_cache && traits & TRAIT_BYTES && out.result > 0) {
        note_cache_use(&out, (struct pt_regs *)ctx[0], traits, flight->added_pages);
    } else if (unlikely(traits & TRAIT_CLOCK) && out.result == 0) {
        const __u32 clock = saved_argument((struct pt_regs *)ctx[0], out.call, 0);
        out.result = clock < 32 && VDSO_CLOCKS >> clock & 1;
    } else if (settings.io && unlikely(out.call == settings.submits_aio)) {
        count_aio(thread_id, saved_argument((struct pt_regs *)ctx[0], out.call, 2), out.result);
    }
    if (settings.slow_ns) {
        thread->finished.cost_ns = cost_of(&out, &control.costs);
        thread->finished.wait_ns = out.wait_ns;
    }

    if (settings.objects && thread->objects.first && !count_usual_use(thread, &out)) {
        copy = out;
        count_uses(thread_id, &copy);
    }
    __u32 id = 0;
    struct row *row = nearby_row(thread, make_row_key(ROW_SYSCALL, 0, (__u16)out.call), &id);
    if (unlikely(!row)) {
        copy = out;
        return record(thread_id, &copy);
    }
    add_outcome(row, id, &out, &control.costs, false);
    return 0;
}

// A task that no longer matches gives up its slot, so that its later CPU time is not counted.
__noinline int leave_targets(void) {
    struct task_struct *task = bpf_get_current_task_btf();
    if (!is_systoll(task))
        retire(task, true);
    return 0;
}

SEC("tp_btf/sys_exit")
int on_return(__u64 *ctx) {
    struct task_struct *task = bpf_get_current_task_btf();
    __u32 thread_id = 0;
    const bool leaving = !is_target(task);
    if (leaving && !has_changing_targets())
        return 0;
    if (!leaving)
        begin_timed_run();
    struct thread_slot *thread =
        leaving ? hinted_thread(task, &thread_id) : current_thread(task, &thread_id);
    if (leaving && !thread)
        return 0;
    // The call itself may have changed the task's name or cgroup.
    if (!leaving || thread->in_flight.generation)
        finish_call(ctx, task, thread, thread_id);
    return leaving ? leave_targets() : end_timed_run();
}

// A restart code becomes EINTR only if a handler runs, and for ERESTARTSYS only without SA_RESTART.
SEC("tp_btf/signal_deliver")
int on_signal(__u64 *ctx) {
    struct k_sigaction *action = (struct k_sigaction *)ctx[2];
    __u32 thread_id = 0;
    struct thread_slot *thread = hinted_thread(bpf_get_current_task_btf(), &thread_id);
    spend_dispatch(GROUP_EXITS);
    if (!thread || !is_interrupted(thread) || is_paused(GROUP_SYSCALLS))
        return 0;
    const unsigned long ignored = 1;
    if ((unsigned long)BPF_CORE_READ(action, sa.sa_handler) <= ignored)
        return 0;
    const __u32 code = thread->interrupted_code;
    const bool restarts = code == ERESTARTNOINTR ||
                          (code == ERESTARTSYS && BPF_CORE_READ(action, sa.sa_flags) & SA_RESTART);
    return count_interruption(thread_id, thread->in_flight.call, restarts);
}
