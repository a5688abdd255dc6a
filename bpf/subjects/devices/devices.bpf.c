// Counts the targets' block requests where they reach a driver, so a stacked device adds none.
//
// Completions only add the times. They come in interrupts, where a kernel may skip a probe without
// counting that.
#include "bio_owners.bpf.h"
#include "device_abi.h"
#include "wait_abi.h"

enum {
    LOOP_MAJOR = 7,
    FLIGHT_BITS = 12,
    MOST_SPILLED = 1 << FLIGHT_BITS,  // addresses at some strides nearly all collide
    MOST_DEVICES = 256,
    BUSY_THREADS = 4096,
};

struct flight {
    struct owner owner;  // whose key is the request, and whose time is when it was queued
    __u64 issued_ns;
    __u32 row;
};

ARRAY_MAP(flights, struct flight, 1 << FLIGHT_BITS, 0);
// Those that found their place taken. It is searched only once there has been one.
KEYED_MAP(spilled_flights, BPF_MAP_TYPE_HASH, __u64, struct flight, MOST_SPILLED);
__u32 has_spilled OWN;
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
    struct row *row = entry(&rows, flight->row);
    if (bpf_map_update_elem(&spilled_flights, &request, flight, BPF_ANY) && row)
        add_sum(row, SUM_UNTIMED, 1, true);
}

SEC("tp_btf/block_bio_queue")
int on_queue(__u64 *ctx) {
    struct bio *bio = (struct bio *)ctx[0];
    struct task_struct *task = bpf_get_current_task_btf();
    const bool by_kernel = task->flags & PF_KTHREAD;
    const bool was_throttled = releases_throttled_bios(task);
    const __u64 page = key_of(first_page_of(bio));
    // A worker's clone has no pages of its own, and keeps the owner of the original.
    if (by_kernel && page && !bio->bi_max_vecs && (!was_throttled || throttle_original(page)))
        return spend_dispatch(GROUP_IO);
    const __u64 now_ns = bpf_ktime_get_ns();
    const bool writes = (bio->bi_opf & OP_MASK) == OP_WRITE;
    struct owner found = {};
    bool is_ours = false;
    if (was_throttled)
        is_ours = find_throttled_submitter(bio, now_ns, &found);
    else if (by_kernel)
        is_ours = writes && find_cause(bio, now_ns, &found);
    else
        is_ours = find_submitter(task, &found);
    found.was_throttled = was_throttled;
    const struct owner *source = is_ours ? &found : NULL;
    const bool by_program = !by_kernel || (was_throttled && found.thread);
    if (page)
        set_owner(page, source, now_ns);
    if (by_program && io_cgroup_key(bio))
        set_owner(io_cgroup_key(bio), source, now_ns);
    if (writes && is_ours && by_program && HAS_FLAG(bio, __REQ_SYNC))
        set_owner(syncer_of(bio), source, now_ns);
    if (needs_flush(bio))
        set_owner(flusher_of(device_of(bio->bi_bdev->bd_disk)), source, now_ns);
    return spend_since(GROUP_IO, now_ns);
}

// Multipath sends I/O on to the disk of one path, where it is not queued again.
static __always_inline void move_flush(__u32 from_device, struct gendisk *to) {
    const struct owner *owner = owner_of(flusher_of(from_device));
    if (!owner)
        return forget_owner(flusher_of(device_of(to)));
    const struct owner moved = *owner;
    set_owner(flusher_of(device_of(to)), &moved, moved.since_ns);
}

SEC("tp_btf/block_bio_remap")
int on_bio_remap(__u64 *ctx) {
    struct bio *bio = (struct bio *)ctx[0];
    if (needs_flush(bio))
        move_flush(ctx[1], bio->bi_bdev->bd_disk);
    return spend_dispatch(GROUP_IO);
}

SEC("tp_btf/block_rq_remap")
int on_request_remap(__u64 *ctx) {
    struct request *clone = (struct request *)ctx[0];
    if ((clone->cmd_flags & OP_MASK) == OP_FLUSH)
        move_flush(ctx[1], clone->q->disk);
    return spend_dispatch(GROUP_IO);
}

// dm-multipath takes requests as a driver does, but only issues a clone of each to another disk.
static __always_inline bool is_device_mapper(const struct gendisk *disk) {
    return disk->disk_name[0] == 'd' && disk->disk_name[1] == 'm' && disk->disk_name[2] == '-';
}

static __always_inline struct owner *owner_of_request(struct request *request) {
    const __u64 page = key_of(first_page_of(request->bio));
    if (!page && (request->cmd_flags & OP_MASK) > OP_FLUSH)
        return NULL;
    return owner_of(page ?: flusher_of(device_of(request->q->disk)));
}

static __always_inline void count_writeback(__u32 device, __u64 bytes) {
    const __u64 none = 0;
    bpf_map_update_elem(&written_back, &device, &none, BPF_NOEXIST);
    __u64 *sum = bpf_map_lookup_elem(&written_back, &device);
    if (sum)
        __sync_fetch_and_add(sum, bytes);
}

// Returns the id of its row, or 0.
__noinline __u32 count_request(const struct flight *flight, __u32 device, __u32 op, __u64 bytes) {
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
    if (flight->owner.was_throttled)
        add_sum(row, SUM_RESTARTS, 1, true);
    add_sum(row, SUM_COUNT, 1, true);
    return id;
}

// Null once its process has gone.
static __always_inline struct row *row_of_flight(const struct flight *flight) {
    return is_alive(&flight->owner) ? entry(&rows, flight->row) : NULL;
}

// Any flight at the address of a request that is being issued is of an earlier one, whose
// completion was not seen.
static __always_inline void abandon_flight(__u64 request) {
    const struct flight *flight = flight_of(request);
    struct row *row = flight ? row_of_flight(flight) : NULL;
    if (row)
        add_sum(row, SUM_UNTIMED, 1, true);
    end_flight(request);
}

// The key of a flight that awaits a retry. It cannot be the address, since dm-multipath retries
// with a new clone. No address is odd.
static __always_inline __u64 retry_key(struct request *request) {
    const __u64 page = key_of(first_page_of(request->bio));
    return (page ? page + (request->__sector << 32) : (__u64)device_of(request->q->disk) << 1) | 1;
}

// Returns whether there was one, of the present window.
__noinline int move_flight(__u64 from, __u64 to) {
    const struct flight *flight = flight_of(from);
    if (!flight)
        return false;
    struct flight moved = *flight;
    end_flight(from);
    if (!has_counted_since(GROUP_IO, moved.issued_ns))
        return false;
    moved.owner.key = to;
    moved.issued_ns = bpf_ktime_get_ns();
    start_flight(&moved);
    return true;
}

// A write that only asks for a flush is never issued, so it is not counted; the flush is.
SEC("tp_btf/block_rq_issue")
int on_issue(__u64 *ctx) {
    struct request *request = (struct request *)ctx[0];
    if (is_device_mapper(request->q->disk))
        return spend_dispatch(GROUP_IO);
    const __u64 address = key_of(request);
    abandon_flight(address);
    struct owner *owner =
        move_flight(retry_key(request), address) ? NULL : owner_of_request(request);
    const bool is_loop = request->q->disk->major == LOOP_MAJOR;
    if (!owner || (owner->is_counted && !is_loop) || is_paused(GROUP_IO))
        return spend_dispatch(GROUP_IO);
    const __u64 now_ns = bpf_ktime_get_ns();
    struct flight flight = {.owner = *owner, .issued_ns = now_ns};
    flight.owner.key = address;
    flight.row = count_request(&flight, device_of(request->q->disk), request->cmd_flags & OP_MASK,
                               request->__data_len);
    if (flight.row)
        start_flight(&flight);
    owner->is_counted = is_loop;
    owner->is_queued = false;
    return spend_since(GROUP_IO, now_ns);
}

// The driver had no room for it, or will try again.
SEC("tp_btf/block_rq_requeue")
int on_requeue(__u64 *ctx) {
    struct request *request = (struct request *)ctx[0];
    move_flight(key_of(request), retry_key(request));
    return spend_dispatch(GROUP_IO);
}

// The part of the request's time in the device that its thread's earlier ones have not covered.
static __always_inline __u64 take_busy_time(const struct flight *flight, __u64 now_ns) {
    __u64 *until_ns = entry(&busy_until, flight->owner.thread % BUSY_THREADS);
    struct thread_slot *thread = entry(&threads, flight->owner.thread);
    if (!until_ns || !flight->owner.thread || !thread)
        return 0;
    const __u32 call = flight->owner.call;
    if (thread->process == flight->owner.process &&
        (call == settings.submits_aio || class_of(call) == CLASS_RING))
        thread->disk_served_in = thread->in_flight.start_ns | 1;
    const __u64 since_ns = *until_ns > flight->issued_ns ? *until_ns : flight->issued_ns;
    *until_ns = now_ns;
    return clamp_to((__s64)(now_ns - since_ns), ~0ULL);
}

static __always_inline void time_request(struct row *row, const struct flight *flight, __u32 op,
                                         __u64 now_ns) {
    if (!has_counted_since(GROUP_IO, flight->issued_ns))
        return add_sum(row, SUM_UNTIMED, 1, true);
    add_sum(row, SUM_SPENT_NS, clamp_to((__s64)(now_ns - flight->issued_ns), ~0ULL), true);
    add_sum(row, SUM_BLOCKED_NS, take_busy_time(flight, now_ns), true);
    // A flush waits for the writes before it, which is no time in a queue.
    if (op != OP_FLUSH && has_counted_since(GROUP_IO, flight->owner.since_ns))
        add_sum(row, SUM_RUNNABLE_NS,
                clamp_to((__s64)(flight->issued_ns - flight->owner.since_ns), ~0ULL), true);
}

SEC("tp_btf/block_rq_complete")
int on_complete(__u64 *ctx) {
    struct request *request = (struct request *)ctx[0];
    const __u64 address = key_of(request);
    const struct flight *flight = flight_of(address);
    const bool has_more_bytes = (__u32)ctx[2] < request->__data_len;
    if (!flight || has_more_bytes)
        return spend_dispatch(GROUP_IO);
    const __u64 now_ns = bpf_ktime_get_ns();
    struct row *row = row_of_flight(flight);
    if (row)
        time_request(row, flight, request->cmd_flags & OP_MASK, now_ns);
    end_flight(address);
    return spend_since(GROUP_IO, now_ns);
}
