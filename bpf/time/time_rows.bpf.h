// Adds to the rows and uses of time_abi.h.
#pragma once

#include "time_abi.h"
#include "use_cache.bpf.h"

static __always_inline struct row *time_row(__u32 thread_id, __u32 call) {
    const __u32 id = row_id(thread_id, make_row_key(ROW_TIME, 0, (__u16)call));
    return id ? entry(&rows, id) : NULL;
}

static __always_inline void add_to_time_row(__u32 thread_id, __u32 call, enum time_sum sum,
                                            __u64 amount) {
    struct row *row = time_row(thread_id, call);
    if (row)
        __sync_fetch_and_add(&row->sums[sum], amount);
}

// Returns its place, or NO_USE. The row has the time too, so only the object is lost then.
__noinline __u32 find_or_admit_time_use(__u32 process, __u32 call, __u64 object, __u32 writer) {
    const __u64 key = make_row_key(ROW_TIME_USE, 0, (__u16)call);
    const __u64 tag = tag_of(process, key, object);
    return object ? find_or_admit(place_for_writer(tag, writer), tag, process, key, object, NULL)
                  : NO_USE;
}

enum { MOST_CLOCKS = 16 };

// After a stop, restart_syscall goes on with a wait. The registers still have that call's
// arguments.
static __always_inline __u32 resumed_call(struct task_struct *task, __u32 call) {
    if (likely(call != settings.restarts))
        return call;
    struct pt_regs *regs = (struct pt_regs *)bpf_task_pt_regs(task);
    const __u64 first = saved_argument(regs, call, 0);
    const bool is_clock = first - 1 < MOST_CLOCKS;
    if (is_clock || (__u64)BPF_CORE_READ(task, restart_block.poll.ufds) != first)
        return settings.resumed_sleep;
    return settings.resumed_poll && (__u32)BPF_CORE_READ(task, restart_block.poll.nfds) ==
                                        (__u32)saved_argument(regs, call, 1)
               ? settings.resumed_poll
               : settings.resumed_futex;
}

// CALL_NONE for a task that is in no call, or has no registers of its own.
static __always_inline __u32 call_in_registers(struct task_struct *task) {
    const int nr = saved_syscall_nr((struct pt_regs *)bpf_task_pt_regs(task));
    return nr < 0 || is_worker(task) || task->flags & PF_EXITING
               ? CALL_NONE
               : resumed_call(task, identify_call(task, nr));
}
