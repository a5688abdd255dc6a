// The cgroups that are targets. Both sides add to this set while the trace runs.
#pragma once

#include "abi.h"

enum { CHOSEN_SET_BITS = 10, CHOSEN_WAYS = 4, CGROUP_NAME_WORDS = 32 };
#define CHOSEN_NAME (1ULL << 63)

// A key is a cgroup's id, or stands for a name: a new cgroup of that name is a target from its
// birth. 0 is a free place.
struct chosen_cgroups {
    __u64 keys[1 << CHOSEN_SET_BITS][CHOSEN_WAYS];
};

ABI_INLINE __u32 chosen_set_of(__u64 key) {
    return key * 0x9e3779b97f4a7c15ULL >> (64 - CHOSEN_SET_BITS);
}

// Of a name that is padded with NULs.
ABI_INLINE __u64 key_of_cgroup_name(const __u64 *words) {
    __u64 hash = 0;
    for (int i = 0; i < CGROUP_NAME_WORDS; i++) {
        hash = (hash ^ words[i]) * 0x9e3779b97f4a7c15ULL;
        hash ^= hash >> 32;
    }
    return hash | CHOSEN_NAME;
}

ABI_INLINE __u32 is_chosen(const struct chosen_cgroups *chosen, __u64 key) {
    const __u64 *set = chosen->keys[chosen_set_of(key)];
    for (int way = 0; way < CHOSEN_WAYS; way++) {
        if (set[way] == key)
            return 1;
    }
    return 0;
}

// Adds a key in place of 0, or removes one by putting 0 in its place. Returns 0 if it cannot.
ABI_INLINE __u32 swap_chosen(struct chosen_cgroups *chosen, __u64 from, __u64 to) {
    __u64 *set = chosen->keys[chosen_set_of(from | to)];
    for (int way = 0; way < CHOSEN_WAYS; way++) {
        if (__sync_val_compare_and_swap(&set[way], from, to) == from)
            return 1;
    }
    return 0;
}
