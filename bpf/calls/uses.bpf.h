// Counts calls by object, in this CPU's cache of uses. See use_abi.h.
//
// Only the probe on returns writes the cache, and the kernel never runs it twice at once on a CPU.
#pragma once

#include "descriptors.bpf.h"
#include "outcome.bpf.h"
#include "use_cache.bpf.h"

static __always_inline void add_to_use(__u64 *sums, const struct outcome *out,
                                       bool is_destination) {
    if (out->timed) {
        sums[USE_SPENT_NS] += out->elapsed_ns - out->wait_ns;
        sums[USE_INNER_NS] += control.costs.inner_ns + out->nested_probe_ns;
    } else {
        sums[USE_SPENT_NS] += out->elapsed_ns;
    }
    // A census books the wait so far to the first object alone.
    sums[USE_WAIT_NS] += is_destination ? out->wait_ns : out->blocked_ns + out->runnable_ns;
    if (unlikely(!has_succeeded(out))) {
        sums[USE_ERRORS] += !is_restart_code(out->result);
    } else if (traits_of(out->call) & TRAIT_BYTES) {
        sums[USE_BYTES] += out->result;
        if (out->read_from_cache && !is_destination) {
            sums[USE_CACHED_BYTES] += out->result;
            sums[USE_ADDED_PAGES] += out->added_pages;
        }
    }
    barrier();  // user space looks further only when the count has changed
    sums[USE_COUNT]++;
}

static __always_inline __u64 key_of_use(__u64 object, const struct outcome *out, __u32 end) {
    if (likely(!(object & ID_OF_PATH)))
        return make_row_key(ROW_OBJECT, end, (__u16)out->call);
    const __u32 error = has_succeeded(out) || is_restart_code(out->result) ? 0 : -out->result;
    return make_row_key(ROW_PATH, error, (__u16)out->call);
}

// One object of any call.
__noinline int count_use(__u32 thread_id, __u64 object, const struct outcome *out, __u32 end) {
    struct thread_slot *thread = entry(&threads, thread_id);
    if (!thread || !out)
        return 0;
    const __u64 key = key_of_use(object, out, end);
    const __u32 process = thread_id ? thread->process : OVERFLOW_PROCESS;
    struct use *use = entry(&uses, find_or_admit_use(process, key, object));
    if (use) {
        add_to_use(use->sums, out, end == END_DESTINATION);
        return 0;
    }
    // User space is behind with its messages. A row keeps the totals exact, without the object.
    const __u32 id = row_id(thread_id, key);
    struct row *row = entry(&rows, id);
    __u64 sums[USE_SUMS] = {};
    add_to_use(sums, out, end == END_DESTINATION);
#pragma unroll
    for (int i = 0; i < USE_SUMS; i++) {
        if (id && row)
            __sync_fetch_and_add(&row->sums[i], sums[i]);
    }
    return 0;
}

// For any call that takes a descriptor or a path.
__noinline int count_uses(__u32 thread_id, const struct outcome *out) {
    struct thread_slot *thread = entry(&threads, thread_id);
    if (!thread || !out)
        return 0;
    const __u32 roles = roles_of(out->call);
    struct pt_regs *regs = (struct pt_regs *)bpf_task_pt_regs(bpf_get_current_task_btf());
    struct call_objects found = thread->objects;
    if (traits_of(out->call) & TRAIT_EXECS && has_succeeded(out)) {
        // Its arguments are gone, but the kernel has put the path just past the new environment.
        if (!out->timed || found.first == PATH_UNREADABLE)
            found.first = identify_path(bpf_get_current_task_btf()->mm->env_end, SCRATCH_RETURN);
    } else if (roles & ROLE_NAMES && has_succeeded(out)) {
        const __u64 named =
            identify_own_descriptor(saved_argument(regs, out->call, 0), SCRATCH_RETURN);
        if (named != OBJECT_NOT_OPEN || !out->timed)
            found.first = named;
    } else if (!out->timed || found.first == PATH_UNREADABLE) {
        // Its entry was not seen, or the call has since brought the path's page in.
        find_objects(regs, out->call, SCRATCH_RETURN, &found);
    }
    if (found.first == OBJECT_NOT_OPEN && !out->timed && has_succeeded(out))
        found.first = OBJECT_UNNAMED;
    if (thread_id)
        book_probe_time(thread, control.costs.object_ns);
    if (thread_id && !out->timed)
        thread->objects.first = found.first;  // for its wait
    if (found.first)
        count_use(thread_id, found.first, out, END_FIRST);
    if (roles & ROLE_SECOND_FD)
        count_use(thread_id, found.second, out, END_DESTINATION);
    return 0;
}

// Returns false, having done nothing, unless the call has one object whose use is in the cache.
static __always_inline bool count_usual_use(struct thread_slot *thread, const struct outcome *out) {
    const __u64 key = key_of_use(thread->objects.first, out, END_FIRST);
    if (roles_of(out->call) & (ROLE_SECOND_FD | ROLE_NAMES) ||
        thread->objects.first == PATH_UNREADABLE)
        return false;
    struct use *use = cached_use(tag_of(thread->process, key, thread->objects.first));
    if (unlikely(!use))
        return false;
    add_to_use(use->sums, out, false);
    book_probe_time(thread, control.costs.object_ns);
    return true;
}
