// Each CPU's cache of uses. A use is in one of two neighbouring places.
#pragma once

#include "names.bpf.h"

enum { NO_USE = -1 };

ARRAY_MAP(uses, struct use, 1, BPF_F_MMAPABLE);

static __always_inline __u64 tag_of(__u32 process, __u64 key, __u64 object) {
    return mix(object + mix(process, key << 20 | key >> 44), 0) | 1;
}

static __always_inline __u32 place_of_use(__u64 tag) {
    return bpf_get_smp_processor_id() * USES_PER_CPU + (tag >> 8) % CALL_USES;
}

enum use_writer {
    WRITER_WAKE_UP,
    WRITER_CENSUS,
    WRITER_EXIT,
    WRITER_FREE,
    WRITER_FAULT,
    WRITER_SWITCH,
    WRITER_TICK,
    WRITER_RETURN
};

static __always_inline __u32 place_for_writer(__u64 tag, __u32 writer) {
    if (writer == WRITER_RETURN)
        return place_of_use(tag);
    return bpf_get_smp_processor_id() * USES_PER_CPU + CALL_USES + writer * SIDE_USES +
           (tag >> 8) % SIDE_USES;
}

static __always_inline __u32 place_for_ring(__u64 tag) {
    return (bpf_get_smp_processor_id() + 1) * USES_PER_CPU - RING_USES + (tag >> 8) % RING_USES;
}

static __always_inline struct use *cached_use(__u64 tag) {
    const __u32 index = place_of_use(tag);
    struct use *use = entry(&uses, index);
    if (likely(use && use->tag == tag))
        return use;
    use = entry(&uses, index ^ 1);
    return use && use->tag == tag ? use : NULL;
}

// Returns whether the place is free. Its sequence is then odd.
static __always_inline bool vacate(struct use *use, __u32 index) {
    if (!use->sequence) {
        use->sequence = 1;
        return true;
    }
    struct use_message *message = bpf_ringbuf_reserve(&use_ring, sizeof(*message), 0);
    if (!message)
        return false;
    message->kind = MESSAGE_USE;
    message->index = index;
    message->use = *use;
    // Once user space has the message, it must not find the same use here too.
    __sync_lock_test_and_set(&use->sequence, use->sequence + 1);
    bpf_ringbuf_submit(message, BPF_RB_NO_WAKEUP);
    wake_reader_if_due(sizeof(*message));
    return true;
}

// Returns its place, or NO_USE if no other could leave.
static __always_inline __u32 find_or_admit(__u32 index, __u64 tag, __u32 process, __u64 key,
                                           __u64 object, const struct waker *waker) {
    struct use *use = entry(&uses, index);
    struct use *other = entry(&uses, index ^ 1);
    if (!use || !other)
        return NO_USE;
    if (use->tag == tag || other->tag == tag)
        return index ^ (use->tag != tag);
    const __u64 start_ns = bpf_ktime_get_ns();
    // The busier one stays, but not always: it may have been idle for hours.
    if ((other->sums[USE_COUNT] < use->sums[USE_COUNT]) != (start_ns / 64 % 16 == 0)) {
        index ^= 1;
        use = other;
    }
    if (!vacate(use, index))
        return NO_USE;
    use->tag = tag;
    use->key = key;
    use->object = object;
    use->process = process;
    if (waker)
        use->waker = *waker;
    __builtin_memset(use->sums, 0, sizeof(use->sums));
    __sync_lock_test_and_set(&use->sequence, use->sequence + 1 ?: 2);
    book_time_since(start_ns, 0);
    return index;
}

__noinline __u32 find_or_admit_use(__u32 process, __u64 key, __u64 object) {
    const __u64 tag = tag_of(process, key, object);
    return find_or_admit(place_of_use(tag), tag, process, key, object, NULL);
}
