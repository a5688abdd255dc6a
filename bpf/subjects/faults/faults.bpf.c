// Counts the targets' page faults on mapped files. Nothing marks the end of a fault, so what it
// read and the ticks that fell in it are counted at its thread's next.
#define PROBE_GROUP GROUP_FAULTS
#include "descriptors.bpf.h"
#include "mappings.bpf.h"
#include "quick.bpf.h"
#include "use_cache.bpf.h"

// One fault can map this many pages, which then need no faults of their own.
enum { LONGEST_STRIDE = 512 };

// A thread's last fault on a file.
struct file_fault {
    __u64 object;
    __u64 at_ns;
    __u64 page;
    __u64 read_bytes;  // this and the next two are the thread's counters at the time
    __u32 calls;
    __u32 samples;
    __u64 mapping;
    __u32 cached_pages;
    __u32 follows_on;  // it was a little after the one before
};

ARRAY_MAP(file_faults, struct file_fault, 1, 0);

const volatile __u32 page_shift;

__noinline __u32 find_or_admit_mapping(__u32 process, __u64 object) {
    const __u64 key = make_row_key(ROW_MAPPING, 0, CALL_NONE);
    const __u64 tag = tag_of(process, key, object);
    return find_or_admit(place_for_writer(tag, WRITER_FAULT), tag, process, key, object, NULL);
}

// It changes with each call. Between the budget's windows, only with those that the kernel counts.
static __always_inline __u32 mark_of_calls(const struct thread_slot *thread,
                                           struct task_struct *task) {
    __u64 io[IO_FIELDS] = {};
    read_io(task, io);
    return thread->in_flight.start_ns + io[IO_READS];
}

// If the thread has made a call meanwhile, that may have gone to the disk too.
static __always_inline __u64 bytes_read_by(const struct file_fault *fault,
                                           const struct thread_slot *thread,
                                           struct task_struct *task) {
    const __u64 bytes = task->ioac.read_bytes - fault->read_bytes;
    if (!bytes || mark_of_calls(thread, task) == fault->calls)
        return bytes;
    const __u32 cached_pages = PEEK((struct address_space *)fault->mapping, nrpages);
    return clamp_to((__s64)(__s32)(cached_pages - fault->cached_pages) * (1 << page_shift), bytes);
}

static __always_inline void end_fault(const struct file_fault *fault, struct thread_slot *thread,
                                      struct task_struct *task) {
    const __u64 bytes = bytes_read_by(fault, thread, task);
    const __u32 samples = (__u32)thread->usage[USAGE_FAULT_SAMPLES] - fault->samples;
    thread->fault_object = OBJECT_NONE;
    if (!(bytes | samples) || !has_counted_since(PROBE_GROUP, fault->at_ns))
        return;
    struct use *use = entry(&uses, find_or_admit_mapping(thread->process, fault->object));
    if (!use)
        return count_loss(LOSS_NO_ROW);
    use->sums[MAPPING_READ_BYTES] += bytes;
    use->sums[MAPPING_SAMPLES] += samples;
}

// A run of short steps forward is a scan, which touches the pages in between too.
static __always_inline __u64 step_to(struct file_fault *fault, __u64 object, __u64 page) {
    const __u64 stride = page - fault->page;
    const bool follows_on = object == fault->object && stride - 1 < LONGEST_STRIDE;
    const __u64 touched = follows_on && fault->follows_on ? stride : 1;
    fault->object = object;
    fault->page = page;
    fault->follows_on = follows_on;
    return touched;
}

__noinline int begin_fault(__u32 thread_id, __u64 address, __u64 page) {
    struct task_struct *task = bpf_get_current_task_btf();
    struct thread_slot *thread = entry(&threads, thread_id);
    struct file_fault *fault = entry(&file_faults, thread_id);
    struct file *file = (struct file *)address;
    if (!thread || !fault)
        return 0;
    const __u64 object =
        identify_file_at(task, file, path_of_mapped(file), PEEK(file, f_inode), SCRATCH_FAULT);
    const __u64 touched = step_to(fault, object, page);
    fault->at_ns = begin_spending();
    fault->read_bytes = task->ioac.read_bytes;
    fault->calls = mark_of_calls(thread, task);
    fault->samples = thread->usage[USAGE_FAULT_SAMPLES];
    fault->mapping = (__u64)PEEK(file, f_mapping);
    fault->cached_pages = PEEK((struct address_space *)fault->mapping, nrpages);
    thread->fault_object = object;
    struct use *use = entry(&uses, find_or_admit_mapping(thread->process, object));
    if (!use) {
        count_loss(LOSS_NO_ROW);
        return 0;
    }
    use->sums[MAPPING_TOUCHED_BYTES] += touched << page_shift;
    barrier();
    use->sums[USE_COUNT]++;
    return 0;
}

SEC("tp_btf/page_fault_user")
int on_fault(__u64 *ctx) {
    struct task_struct *task = bpf_get_current_task_btf();
    __u32 id = 0;
    struct thread_slot *thread = counted_thread(task, &id);
    const struct file_fault *last = entry(&file_faults, id);
    if (thread && !id)
        count_loss(LOSS_NO_THREAD_SLOT);
    if (!thread || !id || !last)
        return 0;
    if (thread->fault_object)
        end_fault(last, thread, task);
    const __u64 address = ctx[0];
    struct vm_area_struct *area = (void *)find_mapping(bpf_get_current_task_btf()->mm, address);
    struct file *file = area ? PEEK(area, vm_file) : NULL;
    const __u64 start = file ? PEEK(area, vm_start) : 0;
    if (!file || address < start || address >= PEEK(area, vm_end))
        return book_quick_probe(thread, 2);
    begin_fault(id, (__u64)file, PEEK(area, vm_pgoff) + ((address - start) >> page_shift));
    return book_quick_probe(thread, 6);
}
