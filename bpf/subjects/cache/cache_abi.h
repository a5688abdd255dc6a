// What the probes and user space share about the page cache.
#pragma once

#include "abi.h"

enum page_counter {
    PAGES_ADDED,
    PAGES_EVICTED,  // by reclaim
    PAGES_DROPPED,  // on purpose
    PAGES_DIRTIED,
    PAGES_REFAULTED,  // added again after eviction; scaled up from a sample
    PAGES_TMPFS_FREED,
    PAGE_COUNTERS,
};

enum {
    CGROUP_DEVICE = 0,  // no filesystem has it: a cgroup's slot is a file's with this device
    PAGE_HISTORY_ENTRIES = 1 << 18,
};

// Of one CPU.
struct page_totals {
    __u64 host[PAGE_COUNTERS];
    __u64 targets[PAGE_COUNTERS];
};

// The target that last added pages to a file. The pid is 0 if there is none.
struct file_owner {
    __u64 start_ns;
    __u32 pid;
    __u32 padding;
    __u64 cgroup_id;
    char comm[COMM_SIZE];
};

struct file_slot {
    struct file_key key;
    __u32 flags;
    __u32 name_size;
    __u64 pages[PAGE_COUNTERS];
    __u64 dropped_behind_pages;  // of PAGES_DROPPED, those that the kernel dropped for the owner
    struct file_owner owner;
    __u64 padding;
    // The parts of the path within its filesystem, last one first, each ending in a NUL.
    char name[NAME_LAST_OFFSET + NAME_PART_SIZE];
};

struct eviction_ages {
    __u64 buckets[TIME_BUCKETS];
};

ABI_ASSERT(sizeof(struct file_slot) == 768, "file_slot");
