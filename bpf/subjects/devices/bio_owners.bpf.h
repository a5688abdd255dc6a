// Finds the target behind a bio.
//
// A request is known by its first page, which the layers above pass down unchanged, even by way of
// a worker. A flush has no page, and goes to whoever last asked its disk for one. A journal's
// commit goes to the thread that is waiting for its own writes to that disk.
//
// A worker submits a request that io.max held back, and its owner is then found as follows.
//
// - Direct I/O: The process whose private memory the buffer is.
// - A buffered read: The target in that cgroup that last read the file into the cache.
// - A buffered write: As for writeback.
// - A flush, a buffer in shared memory, or a buffered read with `--no-cache`: Whoever in that
//   cgroup last submitted to the device. Until someone has, it is under OTHERS.
#pragma once

#include "folio.bpf.h"
#include "owners.bpf.h"
#include "targets.bpf.h"

enum {
    OP_READ = 0,
    OP_WRITE = 1,
    OP_FLUSH = 2,
    OP_MASK = 0xff,
    MAPPING_IS_ANON = 1,  // added to the address of an anon_vma, in place of a folio's mapping
    LONGEST_COMMIT_NS = 100000000,
    WRITEBACK = ~0U,  // in place of an owner's process
};

enum req_flag_bits {
    __REQ_SYNC,
    __REQ_FUA,
    __REQ_PREFLUSH
};  // NOLINT(bugprone-reserved-identifier)

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct kthread {
    void *data;
};

struct worker {
    char desc[24];
};

struct blkcg_gq {
    struct blkcg *blkcg;
};

struct rb_node {
    struct rb_node *rb_left;
};

struct rb_root_cached {
    struct rb_node *rb_leftmost;
};

struct anon_vma {
    struct rb_root_cached rb_root;
};

struct anon_vma_chain {
    struct vm_area_struct *vma;
    struct rb_node rb;
};

#pragma clang attribute pop

#define HAS_FLAG(bio, flag) ((bio)->bi_opf >> bpf_core_enum_value(enum req_flag_bits, flag) & 1)

static __always_inline bool needs_flush(struct bio *bio) {
    return HAS_FLAG(bio, __REQ_PREFLUSH) || HAS_FLAG(bio, __REQ_FUA);
}

static __always_inline __u32 device_of(const struct gendisk *disk) {
    return disk->major << 20 | disk->first_minor;
}

static __always_inline struct page *first_page_of(struct bio *bio) {
    return bio->bi_iter.bi_size ? bio->bi_io_vec->bv_page : NULL;
}

static __always_inline struct address_space *mapping_of(struct bio *bio) {
    struct folio *folio = folio_of_page(address_of(first_page_of(bio)));
    return BPF_CORE_READ(folio, mapping);
}

static __always_inline void set_owner(__u64 key, const struct owner *source, __u64 now_ns) {
    if (!source)
        return forget_owner(key);
    struct owner *owner = make_room_for_owner(key);
    if (!owner)
        return;
    *owner = *source;
    owner->key = key;
    owner->since_ns = now_ns;
    owner->is_queued = true;
}

// The key of whoever last asked the disk for a flush.
static __always_inline __u64 flusher_of(__u32 device) {
    return (__u64)device + 1;
}

// The key of whoever last wrote to the disk and waited for that.
static __always_inline __u64 syncer_of(struct bio *bio) {
    return key_of(bio->bi_bdev->bd_disk) + 1;
}

// Between windows its call cannot be followed.
static __always_inline bool is_still_syncing(const struct owner *syncer, __u64 now_ns) {
    const struct thread_slot *thread = entry(&threads, syncer->thread);
    if (!thread || !is_alive(syncer))
        return false;
    if (is_between_windows())
        return now_ns - syncer->since_ns < LONGEST_COMMIT_NS;
    return thread->in_flight.generation && thread->in_flight.start_ns <= syncer->since_ns;
}

// For what a kernel thread writes. Returns whether a target, or writeback, is behind it.
static __always_inline bool find_cause(struct bio *bio, __u64 now_ns, struct owner *found) {
    struct address_space *mapping = mapping_of(bio);
    const bool is_data = mapping && BPF_CORE_READ(mapping, host, i_sb, s_magic) != BDEVFS_MAGIC;
    if (!is_data && HAS_FLAG(bio, __REQ_SYNC)) {
        const struct owner *syncer = owner_of(syncer_of(bio));
        if (!syncer || !is_still_syncing(syncer, now_ns))
            return false;
        *found = *syncer;
        return true;
    }
    const struct owner *dirtier = owner_of((__u64)mapping);
    *found = dirtier && is_alive(dirtier) ? *dirtier : (struct owner){.process = WRITEBACK};
    return mapping;
}

static __always_inline bool find_submitter(struct task_struct *task, struct owner *found) {
    if (!is_target(task) || is_systoll(task))
        return false;
    __u32 id = 0;
    const struct thread_slot *thread = current_thread(task, &id);
    if (!thread || thread->dormant)
        return false;
    const int nr = is_worker(task) ? -1 : saved_syscall_nr((void *)bpf_task_pt_regs(task));
    *found = (struct owner){.process = thread->process,
                            .kernel_pid = task->tgid,
                            .thread = id,
                            .call = nr < 0 ? CALL_NONE : identify_call(task, nr)};
    return true;
}

// ---- Bios that a cgroup's io.max has held back ----
//
// They reach their first tracepoint in the worker that lets them go.

static __always_inline bool releases_throttled_bios(struct task_struct *task) {
    if (!(task->flags & PF_WQ_WORKER) || !bpf_core_field_exists(task->worker_private))
        return false;
    const __u64 kthrotld = 0x646c746f7268746b;  // the name of its work queue
    struct worker *worker = PEEK((struct kthread *)task->worker_private, data);
    return peek(worker->desc) == kthrotld;
}

// For a clone. Returns whether its original has an owner.
static __always_inline bool throttle_original(__u64 page) {
    struct owner *owner = owner_of(page);
    if (!owner || !(owner->is_queued || owner->is_counted))
        return false;
    owner->was_throttled = true;
    return true;
}

// The key of whoever last sent that device a bio from the same cgroup. 0 without CONFIG_BLK_CGROUP.
static __always_inline __u64 io_cgroup_key(struct bio *bio) {
    return bpf_core_field_exists(bio->bi_blkg) ? key_of(bio->bi_blkg) : 0;
}

static __always_inline bool is_in_cgroup_of(struct bio *bio, const struct owner *owner) {
    const struct thread_slot *thread = entry(&threads, owner->thread);
    if (!thread || !bpf_core_field_exists(bio->bi_blkg))
        return false;
    // A blkcg begins with its cgroup_subsys_state.
    return (void *)cgroup_state_of((struct task_struct *)thread->task,
                                   bpf_core_enum_value(enum cgroup_subsys_id, io_cgrp_id)) ==
           (void *)BPF_CORE_READ(bio, bi_blkg, blkcg);
}

// A task of the process whose private memory that is, or null. The areas that children have
// inherited are listed after the one that the anon_vma was made for.
static __always_inline struct task_struct *task_of_memory(struct anon_vma *memory) {
    if (!bpf_core_field_exists(struct mm_struct, owner) ||
        !bpf_core_field_exists(struct anon_vma_chain, rb))
        return NULL;
    struct anon_vma_chain *first = (void *)PEEK(memory, rb_root.rb_leftmost) -
                                   bpf_core_field_offset(struct anon_vma_chain, rb);
    struct vm_area_struct *area = PEEK(first, vma);
    return PEEK(area, anon_vma) == memory ? BPF_CORE_READ(area, vm_mm, owner) : NULL;
}

// Of several threads, the one that submitted last is the best guess.
static __always_inline bool find_thread_in(struct task_struct *task, const struct owner *last,
                                           struct owner *found) {
    const __u32 id = known_thread_id(task);
    const struct thread_slot *thread = id ? entry(&threads, id) : NULL;
    const struct process_slot *process = thread ? entry(&processes, thread->process) : NULL;
    const bool is_alone = process && process->threads == 1 && thread->in_flight.generation;
    const __u32 kernel_pid = PEEK(task, tgid);
    if (!is_alone && last && last->kernel_pid == kernel_pid) {
        *found = *last;
        return true;
    }
    if (!thread || thread->dormant)
        return false;
    *found = (struct owner){.process = thread->process,
                            .kernel_pid = kernel_pid,
                            .thread = is_alone ? id : 0,
                            .call = is_alone ? thread->in_flight.call : CALL_NONE};
    return true;
}

// Direct I/O is told by its buffer, and buffered I/O by its file. What has neither, or a buffer in
// shared memory, goes to the last submitter in its cgroup.
static __always_inline bool find_throttled_submitter(struct bio *bio, __u64 now_ns,
                                                     struct owner *found) {
    const struct owner *owner = owner_of(io_cgroup_key(bio));
    struct address_space *mapping = mapping_of(bio);
    if ((__u64)mapping & MAPPING_IS_ANON) {
        struct task_struct *task = task_of_memory((void *)mapping - MAPPING_IS_ANON);
        if (task)
            return find_thread_in(task, owner, found);
    } else if (mapping) {
        struct inode *inode = BPF_CORE_READ(mapping, host);
        const __u32 magic = BPF_CORE_READ(inode, i_sb, s_magic);
        const bool is_cached = magic != TMPFS_MAGIC && magic != HUGETLBFS_MAGIC;
        if (is_cached && (bio->bi_opf & OP_MASK) == OP_WRITE)
            return find_cause(bio, now_ns, found);
        const struct owner *reader = is_cached ? owner_of((__u64)inode) : NULL;
        if (reader && is_in_cgroup_of(bio, reader))
            owner = reader;
        else if (is_cached && settings.page_cache)
            return false;
    }
    if (owner)
        *found = *owner;
    return owner;
}
