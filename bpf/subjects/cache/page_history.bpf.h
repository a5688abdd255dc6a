// Remembers when sampled pages were added and evicted, which gives ages and refaults. The kernel's
// own record of an eviction is overwritten before any tracepoint fires.
#pragma once

#include "cache_abi.h"
#include "maps.bpf.h"

enum { HISTORY_WAYS = 4, HISTORY_TICK_BITS = 20, MOST_SAMPLES = 64 };

// An entry is a 32-bit tag, a 31-bit time in ticks of about a millisecond, and an evicted bit.
struct history_set {
    __u64 ways[HISTORY_WAYS];
};

ARRAY_MAP(page_history, struct history_set, PAGE_HISTORY_ENTRIES / HISTORY_WAYS, 0);
ARRAY_MAP(eviction_ages, struct eviction_ages, 1, BPF_F_MMAPABLE);

// One page is followed in every run of 2^sample_bits, at a place that a hash picks.
const volatile __u32 sample_bits;

struct page_range {
    __u64 file_hash;
    __u64 first;
    __u64 pages;
    __u64 now_ns;
    enum page_counter event;
};

static __always_inline __u64 scramble(__u64 value) {
    value = (value ^ value >> 31) * 0x9e3779b97f4a7c15;
    value = (value ^ value >> 29) * 0xbf58476d1ce4e5b9;
    return value ^ value >> 32;
}

// The page's entry or, failing that, an empty or the oldest one.
static __always_inline __u64 *choose_way(struct history_set *set, __u64 tag, __u32 stamp) {
    __u64 *oldest = &set->ways[0];
    __u32 oldest_age = 0;
    for (int i = 0; i < HISTORY_WAYS; i++) {
        const __u64 way = set->ways[i];
        if (way >> 32 == tag)
            return &set->ways[i];
        const __u32 age = way ? (stamp | 1) - (__u32)way : ~0U;
        if (age > oldest_age) {
            oldest_age = age;
            oldest = &set->ways[i];
        }
    }
    return oldest;
}

__noinline int count_age(__u64 age_ns) {
    struct eviction_ages *ages = entry(&eviction_ages, 0);
    __u64 bucket = time_bucket(age_ns);
    barrier_var(bucket);
    if (ages && bucket < TIME_BUCKETS)
        __sync_fetch_and_add(&ages->buckets[bucket], 1);
    return 0;
}

// Returns 1 for a refault.
__noinline int follow_run(const struct page_range *range, __u64 run) {
    if (!range)
        return 0;
    const __u64 hash = scramble(range->file_hash + run);
    const __u64 page = run << sample_bits | (scramble(hash) & ((1 << sample_bits) - 1));
    struct history_set *set = entry(&page_history, hash % (PAGE_HISTORY_ENTRIES / HISTORY_WAYS));
    if (page - range->first >= range->pages || !set)
        return 0;
    const __u64 tag = hash >> 32 | 1;
    const __u32 stamp = range->now_ns >> HISTORY_TICK_BITS << 1;
    __u64 *way = choose_way(set, tag, stamp);
    const __u64 before = *way;
    const bool known = before >> 32 == tag;
    if (range->event == PAGES_ADDED) {
        *way = tag << 32 | stamp;
        return known && before & 1;
    }
    if (range->event == PAGES_EVICTED) {
        *way = tag << 32 | stamp | 1;
        if (known && !(before & 1))
            count_age((__u64)((stamp - (__u32)before) >> 1) << HISTORY_TICK_BITS);
    } else if (known) {
        *way = 0;
    }
    return 0;
}

// Returns an estimate of how many of the pages are refaults.
__noinline int follow_pages(const struct page_range *range) {
    if (!range)
        return 0;
    const __u64 first = range->first >> sample_bits;
    const __u64 more = ((range->first + range->pages - 1) >> sample_bits) - first;
    __u32 refaults = 0;
    for (__u32 i = 0; i < MOST_SAMPLES && i <= more; i++)
        refaults += follow_run(range, first + i);
    return (int)(refaults << sample_bits);
}
