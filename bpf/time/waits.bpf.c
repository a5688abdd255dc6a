// Notes who ends each of the targets' sleeps, and which of the kernel's locks they wait for. The
// probes on returns and the census describe the waits with that; see wait_abi.h.
#include "wakers.bpf.h"

enum { LOCK_SPINS = 1 << 0 };

SEC("tp_btf/softirq_raise")
int on_softirq_raise(__u64 *ctx) {
    note_softirq(ctx[0]);
    return spend_dispatch(GROUP_SYSCALLS);
}

// The call that a task sleeps in, though its entry was not seen; or CALL_NONE.
static __always_inline __u32 untimed_call_of(struct task_struct *task,
                                             const struct thread_slot *thread) {
    const int nr = saved_syscall_nr(registers_of(task));
    if (nr < 0 || thread->returned_in == control.generation || is_worker(task) ||
        task->flags & PF_EXITING || !(task->__state & TASK_ASLEEP))
        return CALL_NONE;
    return identify_call(task, nr);
}

// A call that sleeps again has ended its earlier sleep, which may have had another cause.
static __always_inline void end_earlier_sleep(__u32 id, struct thread_slot *thread,
                                              struct thread_waits *waits,
                                              struct task_struct *task) {
    const struct wait wait = wait_of_awake(&thread->in_flight.sched, task,
                                           bpf_ktime_get_ns() - thread->in_flight.start_ns);
    const __u64 ns = less_by(wait.ns[WAIT_BLOCKED],
                             amount_booked(thread->booked_ns[WAIT_BLOCKED]) + waits->taken_ns);
    waits->taken_ns += ns;
    if (waits->ended.rule)
        count_wait(id, &waits->ended, ns, ns, WRITER_WAKE_UP);
    else
        waits->saved_ns += ns;
}

SEC("tp_btf/sched_waking")
int on_waking(__u64 *ctx) {
    struct task_struct *task = (struct task_struct *)ctx[0];
    if (!control.generation || !is_target(task))
        return spend_dispatch(GROUP_SYSCALLS);
    struct task_struct *running = bpf_get_current_task_btf();
    __u32 id = 0;
    if (unlikely(!hinted_thread(task, &id)))
        id = known_thread_id(task);
    struct thread_slot *thread = entry(&threads, id);
    struct thread_waits *waits = entry(&thread_waits, id);
    if (!id || !thread || !waits || thread->dormant || task == running)
        return 0;
    undo_false_queueing(thread, task);
    note_false_queueing(thread, task);
    const bool timed = thread->in_flight.generation == control.generation;
    const __u32 call = timed ? thread->in_flight.call : untimed_call_of(task, thread);
    if (unlikely(waits->ended.rule))
        count_outside_wait(id, thread, waits, task, control.generation, WRITER_WAKE_UP,
                           call == CALL_NONE);
    if (unlikely(!timed)) {
        waits->clock = read_sleep_clock(thread, task);
        waits->clock_cpu_ns = task->se.sum_exec_runtime;
    } else if (unlikely(waits->woken_in == thread->in_flight.start_ns)) {
        end_earlier_sleep(id, thread, waits, task);
    }
    if (call != CALL_NONE)
        waits->woken_in = thread->in_flight.start_ns;

    const __u32 rule = rule_of_state(task, waits, call);
    waits->ended.rule = rule;
    if (rule) {
        waits->ended.call = call;
        waits->ended.object = timed && settings.objects ? thread->objects.first : OBJECT_NONE;
        if (call == CALL_NONE)
            waits->ended.object = object_outside_calls(thread, task);
        if (rule == RULE_KERNEL_LOCK && waits->kernel_lock_object)
            waits->ended.object = waits->kernel_lock_object;
        waits->ended_generation = control.generation;
    }
    const bool is_task =
        describe_waker(rule ? &waits->ended.waker : &waits->note.waker, running, task);
    if (!rule && is_task && is_poll(class_of(call)) &&
        is_sending_signal(&waits->note.waker, running))
        waits->note.waker.facts |= WAKER_SENT_SIGNAL;
    if (!waits->acts_on_polls)
        waits->ready_file =
            class_of(call) == CLASS_EVENT_LOOP
                ? first_ready_file(task, saved_argument(registers_of(task), call, 0))
                : 0;
    return 0;
}

// OBJECT_NONE unless the lock has a name. Its address would give away the kernel's layout.
__noinline __u64 identify_kernel_lock(__u64 address) {
    static const char symbol_format[] = "%ps";
    static const char of_mappings[] = "mmap_lock";
    struct scratch_buffer *scratch = entry(&scratch_buffers, SCRATCH_LOCK);
    if (!scratch)
        return OBJECT_NONE;
    struct name_message *message = &scratch->message;
    const __u64 memory = address_of(bpf_get_current_task_btf()->mm);
    const bool is_mmap_lock =
        address == memory + bpf_core_field_offset(struct mm_struct, mmap_lock);
    const __u64 id = object_id(mix(is_mmap_lock ? 0 : address, MESSAGE_KERNEL_LOCK));
    if (is_named(id))
        return id;
    if (is_mmap_lock)
        __builtin_memcpy(message->text, of_mappings, sizeof(of_mappings));
    else if (bpf_snprintf(message->text, NAME_PART_SIZE, symbol_format, &address, sizeof(address)) <
             0)
        return OBJECT_NONE;
    message->kind = MESSAGE_KERNEL_LOCK;
    message->size = NAME_PART_SIZE;
    return message->text[0] == '0' ? OBJECT_NONE : send_name(SCRATCH_LOCK, id);
}

static __always_inline struct thread_waits *own_waits(void) {
    __u32 id = 0;
    spend_dispatch(GROUP_TRAPS);
    return hinted_thread(bpf_get_current_task_btf(), &id) ? entry(&thread_waits, id) : NULL;
}

// A lock that spins is CPU time, and may be an interrupt's.
SEC("tp_btf/contention_begin")
int on_contention(__u64 *ctx) {
    if (ctx[1] & LOCK_SPINS)
        return spend_dispatch(GROUP_TRAPS);
    struct thread_waits *waits = own_waits();
    if (!waits || is_paused(GROUP_TRAPS))
        return 0;
    waits->kernel_lock_ns = bpf_ktime_get_ns();
    waits->kernel_lock = address_of((void *)ctx[0]);
    waits->kernel_lock_object = identify_kernel_lock(waits->kernel_lock);
    return spend_since(GROUP_TRAPS, waits->kernel_lock_ns);
}

SEC("tp_btf/contention_end")
int on_contention_end(__u64 *ctx) {
    struct thread_waits *waits = own_waits();
    if (waits && waits->kernel_lock == ctx[0])
        waits->kernel_lock = 0;
    return 0;
}
