// Remembers which target is behind something that the kernel deals with later, in a worker or an
// interrupt. The table is indexed by a hash. An owner that loses its place is forgotten, unless its
// request is still queued.
#pragma once

#include "maps.bpf.h"

struct owner {
    __u64 key;  // from key_of; for a file's dirtier its pages' address, for its reader its inode's
    __u64 since_ns;
    __u32 process;  // its slot
    __u32 kernel_pid;
    __u32 thread;  // its slot, if it is in a call that may wait for this
    __u16 call;
    __u8 was_throttled : 1;  // by its cgroup's io.max
    __u8 is_counted : 1;     // on a loop device, which may pass the page on to the disk beneath its
                             // file
    __u8 is_queued;          // and has not reached a driver yet
};

ARRAY_MAP(owners, struct owner, 1, 0);
KEYED_MAP(displaced_owners, BPF_MAP_TYPE_LRU_HASH, __u64, struct owner, 1);

// A number for a kernel object, or 0. The verifier gives the difference of two pointers for free.
static __always_inline __u64 key_of(const void *object) {
    __u64 key = (__u64)object;
    if (!object)
        return 0;
    asm volatile("%0 -= %1" : "+r"(key) : "r"(&control));  // not before the test
    return key;
}

// A key has two places. It takes the second to spare an owner whose request is still queued. One
// that was merged stays queued for ever, so of two the older gives way.
static __always_inline struct owner *place_of_owner(__u64 key) {
    const __u32 index = key * 0x9e3779b97f4a7c15 >> (64 - OWNER_BITS);
    struct owner *first = entry(&owners, index);
    struct owner *second = entry(&owners, index ^ 1);
    if (!first || !second || second->key == key)
        return second;
    if (first->key == key || !first->is_queued)
        return first;
    return second->is_queued && second->since_ns > first->since_ns ? first : second;
}

static __always_inline struct owner *owner_of(__u64 key) {
    struct owner *owner = place_of_owner(key);
    return owner && owner->key == key ? owner : bpf_map_lookup_elem(&displaced_owners, &key);
}

// Returns the place for the caller to fill.
static __always_inline struct owner *make_room_for_owner(__u64 key) {
    struct owner *owner = place_of_owner(key);
    if (owner && owner->key != key && owner->is_queued)
        bpf_map_update_elem(&displaced_owners, &owner->key, owner, BPF_ANY);
    return owner;
}

// `thread_id` is 0 unless that thread may wait, in `call`, for what the kernel does later.
static __always_inline void claim_ownership(__u64 key, __u32 process_id, __u32 thread_id,
                                            __u16 call) {
    struct owner *owner = make_room_for_owner(key);
    const struct process_slot *process = entry(&processes, process_id);
    if (owner && process)
        *owner = (struct owner){.key = key,
                                .process = process_id,
                                .kernel_pid = process->kernel_pid,
                                .thread = thread_id,
                                .call = call};
}

static __always_inline void forget_owner(__u64 key) {
    struct owner *owner = place_of_owner(key);
    if (owner && owner->key == key)
        *owner = (struct owner){};
    if (bpf_map_lookup_elem(&displaced_owners, &key))
        bpf_map_delete_elem(&displaced_owners, &key);
}

// The slot of a process that has exited may be recycled at any moment.
static __always_inline bool is_alive(const struct owner *owner) {
    const struct process_slot *process = entry(&processes, owner->process);
    return process && owner->kernel_pid && process->kernel_pid == owner->kernel_pid &&
           !(process->flags & PROCESS_EXITED);
}
