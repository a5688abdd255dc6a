// Counts the targets' block requests where they reach a driver, so a stacked device adds none.
//
// A request is known by its first page, which the layers above pass down unchanged, even by way of
// a worker. A flush has no page, and goes to whoever last asked its disk for one. A journal's
// commit goes to the thread that is waiting for its own writes to that disk.
#include "device_abi.h"
#include "folio.bpf.h"
#include "owners.bpf.h"
#include "targets.bpf.h"

enum {
    OP_READ = 0,
    OP_WRITE = 1,
    OP_FLUSH = 2,
    OP_MASK = 0xff,
    LOOP_MAJOR = 7,
    FLIGHT_BITS = 12,
    MOST_SPILLED = 1024,
    MOST_DEVICES = 256,
    BUSY_THREADS = 4096,
    LONGEST_COMMIT_NS = 100000000,
    WRITEBACK = ~0U,  // in place of an owner's process
};

enum req_flag_bits {
    __REQ_SYNC,
    __REQ_FUA,
    __REQ_PREFLUSH
};  // NOLINT(bugprone-reserved-identifier)

struct flight {
    struct owner owner;  // whose key is the request, and whose time is when it was queued
    __u64 issued_ns;
};

ARRAY_MAP(flights, struct flight, 1 << FLIGHT_BITS, 0);
// Those that found their place taken. It is searched only once there has been one.
KEYED_MAP(spilled_flights, BPF_MAP_TYPE_HASH, __u64, struct flight, MOST_SPILLED);
__u32 has_spilled;
// When each thread's last request completed, by the low bits of its slot.
ARRAY_MAP(busy_until, __u64, BUSY_THREADS, 0);
// Bytes by device, that the kernel wrote back for no target that it knows of.
KEYED_MAP(written_back, BPF_MAP_TYPE_HASH, __u32, __u64, MOST_DEVICES);

static __always_inline struct flight *place_of_flight(__u64 request) {
    return entry(&flights, request * 0x9e3779b97f4a7c15 >> (64 - FLIGHT_BITS));
}

static __always_inline struct flight *flight_of(__u64 request) {
    struct flight *flight = place_of_flight(request);
    if (flight && flight->owner.key == request)
        return flight;
    return has_spilled ? bpf_map_lookup_elem(&spilled_flights, &request) : NULL;
}

static __always_inline void end_flight(__u64 request) {
    struct flight *flight = place_of_flight(request);
    if (flight && flight->owner.key == request)
        flight->owner.key = 0;
    else if (flight_of(request))
        bpf_map_delete_elem(&spilled_flights, &request);
}

// One that was issued before the probes were last attached may have completed unseen.
static __always_inline void start_flight(const struct flight *flight) {
    const __u64 request = flight->owner.key;
    struct flight *place = place_of_flight(request);
    if (!place)
        return;
    const __u64 stale = has_counted_since(GROUP_IO, place->issued_ns) ? 0 : place->owner.key;
    if (__sync_val_compare_and_swap(&place->owner.key, stale, request) == stale) {
        *place = *flight;
        return;
    }
    has_spilled = true;
    if (bpf_map_update_elem(&spilled_flights, &request, flight, BPF_ANY))
        count_loss(LOSS_NO_ROW);
}

static __always_inline struct page *first_page_of(struct bio *bio) {
    return bio->bi_iter.bi_size ? bio->bi_io_vec->bv_page : NULL;
}

static __always_inline void set_owner(__u64 key, const struct owner *source, __u64 now_ns) {
    struct owner *owner = source ? place_of_owner(key) : owner_of(key);
    if (!owner)
        return;
    *owner = source ? *source : (struct owner){};
    owner->key = source ? key : 0;
    owner->since_ns = now_ns;
    owner->is_queued = source != NULL;
}

#define HAS_FLAG(bio, flag) ((bio)->bi_opf >> bpf_core_enum_value(enum req_flag_bits, flag) & 1)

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
    struct address_space *mapping = BPF_CORE_READ((struct folio *)first_page_of(bio), mapping);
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
    const struct control *ctl = entry(&control, 0);
    if (!is_target(task) || !ctl || is_systoll(task, ctl))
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

SEC("tp_btf/block_bio_queue")
int on_queue(__u64 *ctx) {
    struct bio *bio = (struct bio *)ctx[0];
    struct task_struct *task = bpf_get_current_task_btf();
    const bool by_kernel = task->flags & PF_KTHREAD;
    // A worker's clone has no pages of its own, and keeps the owner of the original.
    if (by_kernel && !bio->bi_max_vecs && bio->bi_iter.bi_size)
        return spend_dispatch(GROUP_IO);
    const __u64 now_ns = bpf_ktime_get_ns();
    const __u64 page = key_of(first_page_of(bio));
    const bool writes = (bio->bi_opf & OP_MASK) == OP_WRITE;
    struct owner found = {};
    const bool is_ours =
        by_kernel ? writes && find_cause(bio, now_ns, &found) : find_submitter(task, &found);
    const struct owner *source = is_ours ? &found : NULL;
    if (page)
        set_owner(page, source, now_ns);
    if (writes && is_ours && !by_kernel && HAS_FLAG(bio, __REQ_SYNC))
        set_owner(syncer_of(bio), source, now_ns);
    if (HAS_FLAG(bio, __REQ_PREFLUSH) || HAS_FLAG(bio, __REQ_FUA))
        set_owner(key_of(bio->bi_bdev->bd_disk), source, now_ns);
    return spend_since(GROUP_IO, now_ns);
}

static __always_inline struct owner *owner_of_request(struct request *request) {
    const __u64 page = key_of(first_page_of(request->bio));
    if (!page && (request->cmd_flags & OP_MASK) > OP_FLUSH)
        return NULL;
    return owner_of(page ?: key_of(request->q->disk));
}

SEC("tp_btf/block_rq_issue")
int on_issue(__u64 *ctx) {
    struct request *request = (struct request *)ctx[0];
    const __u64 address = key_of(request);
    struct owner *owner = owner_of_request(request);
    const bool is_loop = request->q->disk->major == LOOP_MAJOR;
    end_flight(address);
    if (!owner || (owner->is_counted && !is_loop))
        return spend_dispatch(GROUP_IO);
    const __u64 now_ns = bpf_ktime_get_ns();
    struct flight flight = {*owner, now_ns};
    flight.owner.key = address;
    start_flight(&flight);
    owner->is_counted = is_loop;
    owner->is_queued = false;
    return spend_since(GROUP_IO, now_ns);
}

static __always_inline void count_writeback(__u32 device, __u64 bytes) {
    const __u64 none = 0;
    bpf_map_update_elem(&written_back, &device, &none, BPF_NOEXIST);
    __u64 *sum = bpf_map_lookup_elem(&written_back, &device);
    if (sum)
        __sync_fetch_and_add(sum, bytes);
}

// The part of the request's time in the device that its thread's earlier ones have not covered.
static __always_inline __u64 take_busy_time(const struct flight *flight, __u64 now_ns) {
    __u64 *until_ns = entry(&busy_until, flight->owner.thread % BUSY_THREADS);
    struct thread_slot *thread = entry(&threads, flight->owner.thread);
    if (!until_ns || !flight->owner.thread || !thread)
        return 0;
    if (thread->process == flight->owner.process)
        thread->disk_served_in = thread->in_flight.start_ns;
    const __u64 since_ns = *until_ns > flight->issued_ns ? *until_ns : flight->issued_ns;
    *until_ns = now_ns;
    return clamp_to((__s64)(now_ns - since_ns), ~0ULL);
}

// `now_ns` is 0 until the last of a request's bytes have completed.
__noinline int count_request(const struct flight *flight, __u32 device, __u32 op, __u64 bytes,
                             __u64 now_ns) {
    if (!flight)
        return 0;
    if (flight->owner.process == WRITEBACK)
        count_writeback(device, bytes);
    if (!is_alive(&flight->owner))
        return 0;
    const __u32 detail = make_device_detail(op <= OP_FLUSH ? op : REQUEST_OTHER, device);
    const __u32 id = shared_row_id(flight->owner.process,
                                   make_row_key(ROW_DEVICE, detail, (__u16)flight->owner.call));
    struct row *row = entry(&rows, id);
    if (!id || !row) {
        count_loss(LOSS_NO_ROW);
        return 0;
    }
    add_sum(row, SUM_AMOUNT, bytes, true);
    if (!now_ns)
        return 0;
    if (has_counted_since(GROUP_IO, flight->owner.since_ns)) {
        add_sum(row, SUM_SPENT_NS, clamp_to((__s64)(now_ns - flight->issued_ns), ~0ULL), true);
        add_sum(row, SUM_BLOCKED_NS, take_busy_time(flight, now_ns), true);
        // A flush waits for the writes before it, which is no time in a queue.
        if (op != OP_FLUSH)
            add_sum(row, SUM_RUNNABLE_NS,
                    clamp_to((__s64)(flight->issued_ns - flight->owner.since_ns), ~0ULL), true);
    } else {
        add_sum(row, SUM_UNTIMED, 1, true);
    }
    add_sum(row, SUM_COUNT, 1, true);
    return 0;
}

// A write that only asks for a flush is never issued, so it is not counted; the flush is.
SEC("tp_btf/block_rq_complete")
int on_complete(__u64 *ctx) {
    struct request *request = (struct request *)ctx[0];
    const __u64 address = key_of(request);
    const struct flight *flight = flight_of(address);
    if (!flight || is_paused(GROUP_IO))
        return spend_dispatch(GROUP_IO);
    const __u64 now_ns = bpf_ktime_get_ns();
    const __u32 bytes = ctx[2];
    const bool is_last = bytes >= request->__data_len;
    struct gendisk *disk = request->q->disk;
    count_request(flight, disk->major << 20 | disk->first_minor, request->cmd_flags & OP_MASK,
                  bytes, is_last ? now_ns : 0);
    if (is_last)
        end_flight(address);
    return spend_since(GROUP_IO, now_ns);
}
