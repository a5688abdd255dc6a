// Counts pages that enter and leave the page cache: for the host, and for the targets by process,
// syscall, file and cgroup.
#define PROBE_GROUP GROUP_CACHE
#include "charge.bpf.h"
#include "files.bpf.h"
#include "kswapd.bpf.h"
#include "owners.bpf.h"
#include "page_history.bpf.h"

KEYED_MAP(page_totals, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct page_totals, 1);

enum { FILL_TAGS = 1 << 17 };

// Files that a target was the last to add to. This outlasts their slots, for far less memory.
struct fill_tags {
    __u32 tags[FILL_TAGS];
};

ARRAY_MAP(filled_by_target, struct fill_tags, 1, 0);

struct event {
    struct actor actor;
    struct page_range range;
    struct file_key key;
    __u64 inode;
    __u64 cgroup;
    __u32 file_flags;
    __u32 file_id;
};

static __always_inline bool traces_whole_host(void) {
    return settings.everything && control.pid_ns_level == 0;
}

static __always_inline __u32 *fill_tag(const struct event *event) {
    struct fill_tags *all = entry(&filled_by_target, 0);
    return all ? &all->tags[event->range.file_hash % FILL_TAGS] : NULL;
}

static __always_inline __u32 tag_of(const struct event *event) {
    return event->range.file_hash >> 32 | 1;
}

// Starts the probe and counts the pages for the host. False if they are not the page cache's.
static __always_inline bool begin(struct event *event, struct folio *folio,
                                  enum page_counter counter) {
    struct inode *inode = folio->mapping->host;
    struct page_totals *totals = entry(&page_totals, 0);
    identify_actor(&event->actor);
    if (!inode || !totals || is_paused(PROBE_GROUP))
        return false;
    const __u32 magic = inode->i_sb->s_magic;
    if (magic == HUGETLBFS_MAGIC || (magic == TMPFS_MAGIC && counter != PAGES_TMPFS_FREED))
        return false;
    event->key = (struct file_key){inode->i_ino, inode->i_sb->s_dev, inode->i_generation};
    event->file_flags = inode->i_nlink ? 0 : FILE_DELETED;
    if (magic == BDEVFS_MAGIC) {
        event->key.inode = inode->i_rdev;
        event->file_flags = FILE_BLOCK_DEVICE;
    }
    event->inode = (__u64)BPF_CORE_READ(folio, mapping, host);
    event->range = (struct page_range){
        .file_hash = scramble(scramble(event->key.inode) +
                              ((__u64)event->key.device << 32 | event->key.generation)),
        .first = folio->index,
        .pages = folio_pages(folio),
        .now_ns = event->actor.probe_start_ns,
        .event = counter,
    };
    __sync_fetch_and_add(&totals->host[counter], event->range.pages);
    return true;
}

// Counts the pages as the targets', under their file and cgroup.
__noinline int count_for_targets(struct event *event, __u64 counter, __u64 pages) {
    struct page_totals *totals = entry(&page_totals, 0);
    barrier_var(counter);
    if (!event || !totals || counter >= PAGE_COUNTERS)
        return 0;
    __sync_fetch_and_add(&totals->targets[counter], pages);
    if (counter == PAGES_TMPFS_FREED)
        return 0;
    if (!event->file_id)
        event->file_id = known_file_id(&event->key);
    if (!event->file_id)
        event->file_id = list_file(&event->key, event->inode, event->file_flags);
    struct file_slot *file = file_at(event->file_id);
    if (file)
        __sync_fetch_and_add(&file->pages[counter], pages);
    struct file_slot *cgroup = file_at(cgroup_slot_id(event->cgroup));
    if (cgroup)
        __sync_fetch_and_add(&cgroup->pages[counter], pages);
    return 0;
}

// What a task does is its own, and its cgroup's.
static __always_inline bool count_action(struct event *event) {
    if (!event->actor.is_target && !traces_whole_host())
        return false;
    event->cgroup = (__u64)memory_cgroup_of_task(bpf_get_current_task_btf());
    count_for_targets(event, event->range.event, event->range.pages);
    count_event(&event->actor, ROW_PAGES, event->range.event, event->range.pages);
    return true;
}

__noinline int note_filler(const struct event *event) {
    __u32 *tag = event ? fill_tag(event) : NULL;
    if (!tag)
        return 0;
    if (!event->actor.is_target) {
        if (*tag != tag_of(event))
            return 0;
        *tag = 0;
        forget_owner(event->inode);
        struct file_slot *file = file_at(known_file_id(&event->key));
        if (file)
            file->owner = (struct file_owner){};
        return 0;
    }
    *tag = tag_of(event);
    struct thread_slot *thread = entry(&threads, event->actor.thread_id);
    if (!thread || !event->actor.thread_id)
        return 0;
    thread->in_flight.added_pages += event->range.pages;
    if (settings.io)
        claim_ownership(event->inode, thread->process, event->actor.thread_id, event->actor.call);
    struct process_slot *process = entry(&processes, thread->process);
    struct file_slot *file = file_at(event->file_id);
    if (file && process) {
        file->owner.start_ns = process->start_ns;
        file->owner.pid = process->pid;
        file->owner.cgroup_id = process->cgroup_id;
        __builtin_memcpy(file->owner.comm, process->comm, COMM_SIZE);
    }
    return 0;
}

// A write that replaces an evicted page reads nothing again.
static __always_inline bool only_writes(__u32 call) {
    return (traits_of(call) & (TRAIT_BYTES | TRAIT_READS_ARG0 | TRAIT_READS_ARG1)) == TRAIT_BYTES;
}

SEC("tp_btf/mm_filemap_add_to_page_cache")
int on_add(__u64 *ctx) {
    struct event event = {};
    if (begin(&event, (struct folio *)ctx[0], PAGES_ADDED)) {
        const __u32 refaults = count_action(&event) ? follow_pages(&event.range) : 0;
        if (refaults && !only_writes(event.actor.call)) {
            count_for_targets(&event, PAGES_REFAULTED, refaults);
            count_event(&event.actor, ROW_PAGES, PAGES_REFAULTED, refaults);
        }
        note_filler(&event);
    }
    finish_probe(&event.actor);
    return 0;
}

SEC("tp_btf/writeback_dirty_folio")
int on_dirty(__u64 *ctx) {
    struct event event = {};
    if (begin(&event, (struct folio *)ctx[0], PAGES_DIRTIED))
        count_action(&event);
    const struct thread_slot *thread = entry(&threads, event.actor.thread_id);
    if (settings.io && event.actor.thread_id && thread)
        claim_ownership(address_of((void *)ctx[1]), thread->process, 0, CALL_NONE);
    finish_probe(&event.actor);
    return 0;
}

__noinline int is_within_target_cgroup(__u64 address) {
    struct cgroup *cgroup = (struct cgroup *)address;
    const struct chosen_cgroups *chosen = settings.by_cgroup ? entry(&chosen_cgroups, 0) : NULL;
    for (int depth = 0; chosen && cgroup && depth < DEEPEST_CGROUP; depth++) {
        const __u64 id = BPF_CORE_READ(cgroup, kn, id);
        if (id && is_chosen(chosen, id))
            return true;
        cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
    }
    return false;
}

// What the kernel takes away belongs to the file, its cgroup and whoever last added to it.
static __always_inline bool count_taken(struct event *event, struct folio *folio) {
    const struct file_slot *file = file_at(event->file_id);
    const __u32 *tag = fill_tag(event);
    const bool ours =
        (file && file->owner.pid) || (tag && *tag == tag_of(event)) || traces_whole_host();
    if (!ours && !settings.by_cgroup)
        return false;
    event->cgroup = (__u64)memory_cgroup_of_folio(folio);
    // A cgroup v1 id means nothing in the unified hierarchy.
    if (!ours && !(settings.unified_memory && is_within_target_cgroup(event->cgroup)))
        return false;
    count_for_targets(event, event->range.event, event->range.pages);
    return true;
}

// PF_MEMALLOC alone is MADV_PAGEOUT in a program, and proactive reclaim in a kernel thread.
static __always_inline bool is_reclaiming(struct task_struct *task) {
    const __u32 proactive = PF_MEMALLOC | PF_KTHREAD;
    return task->flags & PF_KSWAPD || task->reclaim_state || (task->flags & proactive) == proactive;
}

static __always_inline void on_leave(struct folio *folio, struct event *event,
                                     enum page_counter counter) {
    if (!begin(event, folio, counter))
        return;
    event->file_id = known_file_id(&event->key);
    const bool by_kernel =
        counter == PAGES_EVICTED || bpf_get_current_task_btf()->flags & PF_KTHREAD;
    const bool counted = by_kernel ? count_taken(event, folio) : count_action(event);
    if (counted || event->file_id)
        follow_pages(&event->range);
    struct file_slot *file = file_at(event->file_id);
    if (!file)
        return;
    // RWF_DONTCACHE writes are dropped when writeback ends, in a kernel worker.
    if (counter == PAGES_DROPPED && by_kernel && counted)
        __sync_fetch_and_add(&file->dropped_behind_pages, event->range.pages);
    if (event->file_flags & ~file->flags)
        __sync_fetch_and_or(&file->flags, event->file_flags);
}

SEC("tp_btf/mm_filemap_delete_from_page_cache")
int on_delete(__u64 *ctx) {
    struct folio *folio = (struct folio *)ctx[0];
    struct task_struct *task = bpf_get_current_task_btf();
    struct event event = {};
    if (folio->mapping->host->i_sb->s_magic == TMPFS_MAGIC) {
        if (begin(&event, folio, PAGES_TMPFS_FREED))
            count_action(&event);
    } else if (is_reclaiming(task)) {
        on_leave(folio, &event, PAGES_EVICTED);
    } else {
        on_leave(folio, &event, PAGES_DROPPED);
    }
    const __u32 probe_ns = finish_probe(&event.actor);
    struct kswapd *kswapd = current_kswapd(task);
    if (kswapd) {
        kswapd->evicted_pages += event.range.event == PAGES_EVICTED ? event.range.pages : 0;
        kswapd->probe_ns += probe_ns;
    }
    return 0;
}
