// Pools, rows and cells. The slow paths are global functions, which the verifier checks once.
#pragma once

#include "maps.bpf.h"

enum { RACE_RETRIES = 8, LONGEST_CHAIN = 48 };

// How far a taker may drain a pool. From CLAIM_ANY on, the number is the 32nds that it must leave.
enum claim {
    CLAIM_OWN = -1,  // for calibrating, which alone gets the last id and so never starves
    CLAIM_ANY = 0,
    CLAIM_PROCESS_ROW = 2,
    CLAIM_THREAD_ROW = 8,
};

static __always_inline void post(enum message_kind kind, __u32 pool_id, __u64 id) {
    struct message message = {kind, pool_id, id};
    bpf_ringbuf_output(&mailbox, &message, sizeof(message), BPF_RB_FORCE_WAKEUP);
}

// Returns 0 if the pool has too few ids left for that claim.
__noinline __u32 pool_take(__u32 pool_id, int claim) {
    __u64 index = pool_id;
    barrier_var(index);
    if (index >= POOL_COUNT)
        return 0;
    struct pool *pool = &control.pools[index];
    const __u64 kept = claim == CLAIM_OWN ? 0 : 1 + pool->capacity / 32 * claim;
    for (int attempt = 0; attempt < 4 * RACE_RETRIES; attempt++) {
        const __u64 head = READ_ONCE(pool->head);
        if (READ_ONCE(pool->tail) - head <= kept)
            return 0;
        __u64 *free_id = entry(&free_ids, pool->first + head % pool->capacity);
        if (!free_id)
            return 0;
        __u64 id = READ_ONCE(*free_id);
        if (__sync_val_compare_and_swap(&pool->head, head, head + 1) != head)
            continue;
        if (head % (pool->capacity / 16 + 1) == 0)
            post(MESSAGE_POOL_DRAINING, pool_id, 0);
        return id;
    }
    return 0;
}

__noinline __u32 search_chain(__u32 id, __u64 key) {
    for (int depth = 0; depth < LONGEST_CHAIN; depth++) {
        struct row *row = entry(&rows, id);
        if (!id || !row)
            return 0;
        if (row->key == key)
            return id;
        id = row->next;
    }
    return 0;
}

static __always_inline __u32 chain_of(__u64 key) {
    return (key + (key >> 16) * 5 + (key >> 32)) % ROW_CHAINS;
}

// Two writers may add the same key at once. That wastes a row; user space merges them.
static __always_inline __u32 find_or_add(__u32 *chain, __u64 key, bool shared, enum claim claim) {
    __u32 id = search_chain(READ_ONCE(*chain), key);
    if (id)
        return id;
    id = pool_take(POOL_ROWS, claim);
    struct row *row = entry(&rows, id);
    if (!id || !row)
        return 0;
    row->key = key;
    row->shared = shared;
    for (int attempt = 0; attempt < RACE_RETRIES; attempt++) {
        const __u32 first = READ_ONCE(*chain);
        row->next = first;
        if (__sync_val_compare_and_swap(chain, first, id) == first)
            return id;
    }
    post(MESSAGE_UNUSED_ID, POOL_ROWS, id);
    return 0;
}

__noinline __u32 shared_row_id(__u32 process_id, __u64 key) {
    struct process_slot *process = entry(&processes, process_id);
    if (!process)
        return 0;
    return find_or_add(&process->chains[chain_of(key)], key, true,
                       process_id == OVERFLOW_PROCESS ? CLAIM_ANY : CLAIM_PROCESS_ROW);
}

// As the pool drains, a thread falls back on its process's rows, and then on the overflow rows.
__noinline __u32 row_id(__u32 thread_id, __u64 key) {
    struct thread_slot *thread = entry(&threads, thread_id);
    __u32 id = 0;
    if (thread_id && thread) {
        id = find_or_add(&thread->chains[chain_of(key)], key, false, CLAIM_THREAD_ROW);
        struct process_slot *process = entry(&processes, thread->process);
        if (id || !process || is_systoll_pid(process->kernel_pid))
            return id;
        id = shared_row_id(thread->process, key);
        if (id)
            return id;
        __sync_fetch_and_add(&process->spills, 1);
    }
    id = shared_row_id(OVERFLOW_PROCESS, key);
    if (!id)
        count_loss(LOSS_NO_ROW);
    else
        count_loss(thread_id ? LOSS_NO_PROCESS_ROW : LOSS_NO_THREAD_SLOT);
    return id;
}

// Safe from any context. The syscall path has a faster way for rows that one thread owns.
__noinline int count_cell(__u32 id, __u32 cell) {
    struct row *row = entry(&rows, id);
    if (!row)
        return 0;
    __u32 *link = &row->chunks[cell / CHUNK_CELLS % ROW_CHUNKS];
    const __u32 new_id = READ_ONCE(*link) ? 0 : pool_take(POOL_CHUNKS, CLAIM_ANY);
    if (new_id && __sync_val_compare_and_swap(link, 0, new_id))
        post(MESSAGE_UNUSED_ID, POOL_CHUNKS, new_id);
    const __u32 chunk_id = READ_ONCE(*link);
    struct chunk *chunk = entry(&chunks, chunk_id);
    if (chunk_id && chunk)
        __sync_fetch_and_add(&chunk->cells[cell % CHUNK_CELLS], 1);
    else
        count_loss(LOSS_NO_CELL);
    return 0;
}

static __always_inline void add_sum(struct row *row, enum row_sum sum, __u64 value, bool shared) {
    if (shared)
        __sync_fetch_and_add(&row->sums[sum], value);
    else
        row->sums[sum] += value;
}

static __always_inline void raise_max(struct row *row, __u64 ns, bool shared) {
    __u64 seen = row->max_ns;
    if (likely(ns <= seen))
        return;
    if (!shared) {
        row->max_ns = ns;
        return;
    }
    for (int attempt = 0; attempt < 3 && seen < ns; attempt++)
        seen = __sync_val_compare_and_swap(&row->max_ns, seen, ns);
}
