// Describes a call's wait as it returns, and a poll's by the calls that follow it.
#pragma once

#include "outcome.bpf.h"
#include "time_rows.bpf.h"
#include "unfinished_waits.bpf.h"
#include "wait_requests.bpf.h"

enum {
    CALLS_AFTER_POLL = 4,
    UNUSUAL = 0xff,
    // A call that nothing woke was only preempted, and shows no more than rounding as blocked.
    ROUNDING_NS = 20000,
};

static __always_inline __u64 object_of_call(const struct thread_slot *thread,
                                            const struct outcome *out) {
    return roles_of(out->call) ? thread->objects.first : OBJECT_NONE;
}

static __always_inline __u64 end_of_call(const struct thread_slot *thread,
                                         const struct outcome *out) {
    return out->timed ? thread->in_flight.start_ns + out->elapsed_ns : bpf_ktime_get_ns();
}

static __always_inline __u32 rule_of_own_descriptor(__u32 call, const struct exchange *exchange) {
    struct task_struct *task = bpf_get_current_task_btf();
    return rule_of_descriptor(
        (__u64)file_of_task(task, saved_argument(registers_of(task), call, 0)), exchange);
}

__noinline int describe_own_sleep(__u32 call) {
    describe_sleeper(bpf_get_current_task_btf(), call, SCRATCH_RETURN);
    return 0;
}

static __always_inline const struct sleeper *own_sleeper(__u32 call) {
    describe_own_sleep(call);
    return entry(&sleepers, SCRATCH_RETURN);
}

// A dispatcher leaves the reading to another thread. A reply says nothing of its wait, since that
// thread may have asked at any time.
static __always_inline void judge_by_ready_file(const struct thread_slot *thread,
                                                struct thread_waits *waits) {
    struct file *file = (struct file *)waits->ready_file;
    const struct exchange exchange = {CLASS_READ, thread->last_exchange, waits->poll.waker.facts,
                                      true,       waits->poll_end_ns,    waits->poll_whole_ns};
    struct socket *socket = socket_of(file, PEEK(file, f_inode));
    const __u32 rule = socket ? rule_of_descriptor((__u64)file, &exchange) : NO_RULE;
    waits->ready_file = 0;
    if (rule != RULE_REQUEST || waits->poll.rule != RULE_POLL)
        return;
    waits->poll.rule = rule;
    if (settings.objects)
        waits->poll.object = identify_socket((__u64)socket, SCRATCH_RETURN, 0, 0, false);
}

__noinline int put_off_poll(__u32 thread_id, __u64 ns, __u64 whole_ns, __u64 end_ns) {
    struct thread_slot *thread = entry(&threads, thread_id);
    struct thread_waits *waits = entry(&thread_waits, thread_id);
    if (!thread || !waits)
        return 0;
    waits->poll = waits->note;
    waits->poll.rule = waits->note.waker.kind == WAKER_THREAD ? RULE_PARKED : RULE_POLL;
    waits->poll_ns = ns;
    waits->poll_whole_ns = whole_ns;
    waits->poll_end_ns = end_ns;
    if (waits->ready_file)
        judge_by_ready_file(thread, waits);
    barrier();
    thread->calls_after_poll = CALLS_AFTER_POLL;
    return 0;
}

// An event loop acts at once on the descriptor that woke it.
__noinline int explain_poll(__u32 thread_id, const struct outcome *out) {
    struct thread_slot *thread = entry(&threads, thread_id);
    struct thread_waits *waits = entry(&thread_waits, thread_id);
    if (!thread || !waits || !out)
        return 0;
    const __u32 class = class_of(out->call);
    __u32 rule = NO_RULE;
    if (is_exchange(class) && class != CLASS_CONNECT && out->result != -EAGAIN && out->timed) {
        const struct exchange exchange = {class, thread->last_exchange, waits->poll.waker.facts,
                                          true,  waits->poll_end_ns,    waits->poll_whole_ns};
        rule = rule_of_own_descriptor(out->call, &exchange);
    }
    if (!rule && !is_poll(class) && out->timed && thread->calls_after_poll > 1) {
        thread->calls_after_poll--;
        return 0;
    }
    waits->acts_on_polls = rule;
    if (!__sync_lock_test_and_set(&thread->calls_after_poll, 0))
        return 0;  // a census has counted it
    if (rule) {
        waits->poll.rule = rule;
        waits->poll.object = object_of_call(thread, out);
    }
    return count_wait(thread_id, &waits->poll, waits->poll_ns, waits->poll_whole_ns, WRITER_RETURN);
}

// NO_RULE if the next calls have to tell.
static __always_inline __u32 rule_of_ended_poll(const struct waker *waker, long result) {
    if (result == 0 || (waker->kind == WAKER_INTERRUPT && !(waker->facts & WAKER_IN_SOFTIRQ)))
        return RULE_TIMER;
    return waker->facts & WAKER_SENT_SIGNAL ? RULE_SIGNAL : NO_RULE;
}

static __always_inline void describe_ended_futex(struct wait_note *note, __u32 process_id,
                                                 long result) {
    const struct sleeper *sleeper = own_sleeper(note->call);
    if (!sleeper)
        return;
    const bool has_timed_out = result == -ETIMEDOUT || result == -EAGAIN;
    if (is_mutex(sleeper) || !(has_timed_out || note->waker.facts & WAKER_IS_EXITING))
        return describe_futex(note, sleeper, process_id);
    note->rule = has_timed_out ? RULE_TIMER : RULE_JOIN;
}

// All that the rule of a wait on a descriptor goes by, unless that is a connection to a peer, or
// an eventfd and its like.
static __always_inline __u32 circumstances_of(const struct thread_slot *thread,
                                              const struct thread_waits *waits) {
    return waits->note.waker.facts << 16 | thread->last_exchange << 8 | waits->note.waker.kind;
}

__noinline int explain_fruitless_poll(__u32 thread_id) {
    const struct thread_slot *thread = entry(&threads, thread_id);
    struct thread_waits *waits = entry(&thread_waits, thread_id);
    return thread && waits &&
           awaits_own_request(&waits->note, thread, bpf_get_current_task_btf(), SCRATCH_RETURN);
}

// Returns false if the wait is a poll's, and the next calls have to tell.
__noinline int judge_return(__u32 thread_id, const struct outcome *out, __u64 end_ns,
                            __u64 wait_ns) {
    struct thread_slot *thread = entry(&threads, thread_id);
    struct thread_waits *waits = entry(&thread_waits, thread_id);
    if (!thread || !waits || !out)
        return true;
    struct wait_note *note = &waits->note;
    const __u32 class = class_of(note->call);
    const bool is_cut_short = is_restart_code(out->result) || out->result == -EINTR;
    const bool was_served = thread->disk_served_in == (thread->in_flight.start_ns | 1);
    waits->usual = UNUSUAL;
    if (unlikely(is_cut_short) &&
        !(note->waker.facts & WAKER_SENT_SIGNAL && out->result == -EINTR)) {
        describe_unfinished(thread_id, note, own_sleeper(note->call), wait_ns);
        // Whoever sent the signal did not release the lock.
        if (is_futex(class))
            note->waker = (struct waker){};
    } else if (was_served && awaits_completions(class)) {
        describe_completion(note);
    } else if (is_exchange(class)) {
        const struct exchange exchange = {
            class, thread->last_exchange, note->waker.facts, false, end_ns, wait_ns};
        note->rule = rule_of_own_descriptor(out->call, &exchange);
        if (note->rule == RULE_INPUT && was_served)
            describe_completion(note);
        else if (note->rule == RULE_INPUT)
            note->rule = is_woken_by_timer(note) ? RULE_TIMER : RULE_INPUT;  // a timerfd
        else if (note->object & ID_HASHED && note->rule != RULE_REPLY &&
                 note->rule != RULE_SOCKET && note->rule != RULE_NAGLE)
            waits->usual = circumstances_of(thread, waits);
    } else if (is_futex(class)) {
        describe_ended_futex(note, thread->process, out->result);
    } else if (is_poll(class)) {
        note->rule = rule_of_ended_poll(&note->waker, out->result);
        note->object = OBJECT_NONE;
    } else if (class == CLASS_AWAIT_IO) {
        note->rule = out->result == 0 ? RULE_TIMER : RULE_ASYNC_IO;
    } else {
        note->rule = rule_of_class(class, waits->found.earlier_ns && !out->timed);
    }
    return note->rule != NO_RULE;
}

// One probe on the wake-up, and about as much work here as for an object.
static __always_inline void book_wait_probes(struct thread_slot *thread) {
    book_probe_time(thread, control.costs.dispatch_ns + control.costs.object_ns);
}

// A wait on the same descriptor as the thread's last, and ended in the same way, needs no judging.
// Returns false, having done nothing, for any other.
static __always_inline bool count_usual_wait(struct thread_slot *thread, struct thread_waits *waits,
                                             const struct outcome *out) {
    const struct wait_note *note = &waits->note;
    if (waits->usual != circumstances_of(thread, waits) || note->call != out->call ||
        note->object != thread->objects.first || out->result < 0 ||
        out->wait_ns >= SHORTEST_STALL_NS || waits->taken_ns | waits->saved_ns | waits->ended.rule)
        return false;
    struct use *use = cached_use(tag_of_wait(thread->process, note));
    if (!use)
        return false;
    waits->woken_in = 0;
    book_wait_probes(thread);
    if (add_to_account(thread, waits, note, out->blocked_ns, out->wait_ns))
        add_waits_to_use(use, out->blocked_ns, 1);
    return true;
}

// For a call that has been off the CPU, or may have been.
__noinline int end_waits(__u32 thread_id, const struct outcome *out) {
    struct thread_slot *thread = entry(&threads, thread_id);
    struct thread_waits *waits = entry(&thread_waits, thread_id);
    if (!thread || !waits || !out)
        return 0;
    const bool was_woken = waits->woken_in == thread->in_flight.start_ns;
    __u64 ns = less_by(out->blocked_ns, waits->taken_ns);
    __u64 whole_ns = out->wait_ns;
    if (unlikely(!out->timed) && was_woken)
        whole_ns = slept_since(thread, waits, bpf_get_current_task_btf(), true);
    const __u64 saved_ns = waits->saved_ns;
    waits->woken_in = waits->taken_ns = waits->saved_ns = 0;
    if (!was_woken && ns < ROUNDING_NS)
        return 0;
    book_wait_probes(thread);
    if (unlikely(waits->ended.rule) && was_woken && waits->ended.call == out->call) {
        if (!waits->ended.object)
            waits->ended.object = object_of_call(thread, out);
        count_wait(thread_id, &waits->ended, ns, out->timed ? ns : whole_ns, WRITER_RETURN);
        waits->ended.rule = NO_RULE;
        ns = 0;
        if (!saved_ns)
            return 0;
    }
    if (unlikely(!was_woken))
        waits->note.waker = (struct waker){};
    waits->note.call = resumed_call(bpf_get_current_task_btf(), out->call);
    waits->note.object = object_of_call(thread, out);
    const __u64 end_ns = end_of_call(thread, out);
    const bool is_judged = judge_return(thread_id, out, end_ns, whole_ns);
    if (out->result <= 0 && is_poll(class_of(waits->note.call)) && waits->note.rule != RULE_SIGNAL)
        explain_fruitless_poll(thread_id);
    if (is_judged)
        return count_wait(thread_id, &waits->note, ns + saved_ns, whole_ns, WRITER_RETURN);
    return put_off_poll(thread_id, ns + saved_ns, whole_ns, end_ns);
}

// Returns false, having done nothing, if the call needs `count_waits`.
static __always_inline bool count_waits_quickly(struct thread_slot *thread, __u32 thread_id,
                                                const struct outcome *out) {
    if (!settings.waits || likely(!(out->wait_ns | thread->calls_after_poll)))
        return true;
    struct thread_waits *waits = entry(&thread_waits, thread_id);
    if (!waits || thread->calls_after_poll)
        return false;
    return waits->woken_in == thread->in_flight.start_ns ? count_usual_wait(thread, waits, out)
                                                         : out->blocked_ns < ROUNDING_NS;
}

static __always_inline void count_waits(struct thread_slot *thread, __u32 thread_id,
                                        const struct outcome *out) {
    if (thread->calls_after_poll)
        explain_poll(thread_id, out);
    if (out->wait_ns || !out->timed)
        end_waits(thread_id, out);
}

static __always_inline void note_exchange(struct thread_slot *thread, struct pt_regs *regs,
                                          const struct outcome *out) {
    const __u32 class = settings.waits ? class_of(out->call) : CLASS_OTHER;
    if (class == CLASS_WRITE || class == CLASS_CONNECT) {
        const __u32 fd = saved_argument(regs, out->call, 0);
        thread->asked_fd = fd > 2 ? fd : thread->asked_fd;
    }
    // Reading a file or a signal leaves a request unanswered.
    if (class >= CLASS_READ && out->result > 0 &&
        (class != CLASS_READ || thread->last_exchange != CLASS_RECEIVE))
        thread->last_exchange = class;
}
