// Counts io_uring's operations as they complete. That happens in the thread that submitted them or
// in one of its process's workers, so the running task is the one to charge.
//
// A batch of cached reads takes a microsecond each, so a clock and a search for each would show. A
// request's time therefore runs from the start of the call that submits it, and a completion that
// is like the one before is added to the same places.
#define PROBE_GROUP GROUP_IO
#include "descriptors.bpf.h"
#include "quick.bpf.h"
#include "ring_abi.h"
#include "use_cache.bpf.h"

enum {
    REQUEST_BITS = 13,
    REPEATERS = 4096,
    LONGEST_RUN = 32,
    REQ_F_CQE_SKIP = 1 << 6,
    IORING_CQE_F_NOTIF = 1 << 3,
};

// Both tables are indexed by a hash. A request that loses its place is counted without a time.
struct submission {
    __u64 address;
    __u64 start_ns;
};

#define COUNTED_ALREADY 1

ARRAY_MAP(requests, struct submission, 1 << REQUEST_BITS, 0);
// The further completions of a multishot request have only its ring and user data.
ARRAY_MAP(repeaters, __u64, REPEATERS, 0);

// Completions of one call that have the same file, opcode and result. They get the first one's
// time.
struct run {
    __u64 task;
    __u64 start_ns;  // of the call
    __u64 switches;
    __u64 file;
    __u64 ns;
    __u64 bytes;
    __u32 opcode;
    __s32 result;
    __u32 row;
    __u32 use;
    __u32 cell;
    __u32 left;
};

KEYED_MAP(runs, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct run, 1);

const volatile __u8 opcode_traits[RING_OPCODES];
// io_uring_complete lost four arguments when it began to pass the completion itself.
const volatile __u32 passes_completion;

// An argument that is a pointer, without its type.
static __always_inline __u64 number_at(const __u64 *ctx, int index) {
    const __u64 word = ctx[index];
    return peek(&word);
}

static __always_inline struct submission *place_of_request(__u64 address) {
    return entry(&requests, address * 0x9e3779b97f4a7c15 >> (64 - REQUEST_BITS));
}

static __always_inline __u64 *place_of_repeater(__u64 ring, __u64 user_data) {
    return entry(&repeaters, mix(mix(ring, 0), user_data) % REPEATERS);
}

struct completion {
    __u64 object;
    __u64 ns;  // 0 if it is not known
    __u32 opcode;
    __s32 result;
};

static __always_inline __u64 bytes_of(const struct completion *done) {
    return done->result > 0 && opcode_traits[done->opcode % RING_OPCODES] & OPCODE_MOVES_BYTES
               ? done->result
               : 0;
}

// Returns the place of its use.
__noinline __u32 count_on_object(__u32 process, const struct completion *done) {
    if (!done)
        return NO_USE;
    const __u64 key = make_row_key(ROW_RING_USE, done->opcode, CALL_NONE);
    const __u64 tag = tag_of(process, key, done->object);
    const __u32 place = find_or_admit(place_for_ring(tag), tag, process, key, done->object, NULL);
    struct use *use = entry(&uses, place);
    if (!use)
        return NO_USE;
    use->sums[USE_BYTES] += bytes_of(done);
    use->sums[USE_ERRORS] += done->result < 0;
    use->sums[USE_WAIT_NS] += done->ns;
    barrier();
    use->sums[USE_COUNT]++;
    return place;
}

// Returns its row's id.
__noinline __u32 count_completion(__u32 thread_id, const struct completion *done) {
    if (!done)
        return 0;
    const __u32 id =
        row_id(thread_id,
               make_row_key(ROW_RING, make_ring_detail(RING_COMPLETION, done->opcode), CALL_NONE));
    struct row *row = entry(&rows, id);
    if (!id || !row)
        return 0;
    const bool shared = row->shared;
    if (done->ns) {
        raise_max(row, done->ns, shared);
        count_cell(id, CELL_TIME + time_bucket(done->ns));
    }
    if (done->result < 0)
        count_cell(id, CELL_ERRNO + (-done->result < ERRNO_CELLS ? -done->result : 0));
    add_sum(row, SUM_SPENT_NS, done->ns, shared);
    add_sum(row, SUM_UNTIMED, !done->ns, shared);
    add_sum(row, SUM_ERRORS, done->result < 0, shared);
    add_sum(row, SUM_AMOUNT, bytes_of(done), shared);
    barrier();
    add_sum(row, SUM_COUNT, 1, shared);
    return id;
}

// Of a request that was counted when it was submitted.
__noinline int count_late_error(__u32 thread_id, __u32 opcode) {
    const __u32 id = row_id(
        thread_id, make_row_key(ROW_RING, make_ring_detail(RING_COMPLETION, opcode), CALL_NONE));
    struct row *row = entry(&rows, id);
    if (id && row)
        add_sum(row, SUM_ERRORS, 1, true);
    return 0;
}

// Returns whether it could.
static __always_inline bool extend_run(struct run *run) {
    struct row *row = entry(&rows, run->row);
    if (!row || row->shared)
        return false;
    const __u32 chunk_id = row->chunks[run->cell / CHUNK_CELLS % ROW_CHUNKS];
    struct chunk *chunk = entry(&chunks, chunk_id);
    if (!chunk_id || !chunk)
        return false;
    struct use *use = entry(&uses, run->use);
    run->left--;
    chunk->cells[run->cell % CHUNK_CELLS]++;
    row->sums[SUM_SPENT_NS] += run->ns;
    row->sums[SUM_AMOUNT] += run->bytes;
    barrier();
    row->sums[SUM_COUNT]++;
    if (use) {
        use->sums[USE_BYTES] += run->bytes;
        use->sums[USE_WAIT_NS] += run->ns;
        use->sums[USE_COUNT]++;
    }
    return true;
}

// 0 unless the thread is in a call that is being timed.
static __always_inline __u64 start_of_call(const struct thread_slot *thread) {
    return control.generation && thread->in_flight.generation == control.generation
               ? thread->in_flight.start_ns
               : 0;
}

static __always_inline void note_repeater(struct io_kiocb *request) {
    __u64 *place = place_of_repeater((__u64)PEEK(request, ctx), PEEK(request, cqe.user_data));
    if (place)
        *place = (__u64)request;
}

static __always_inline int submit(__u64 *ctx) {
    __u32 id = 0;
    struct thread_slot *thread = counted_thread(bpf_get_current_task_btf(), &id);
    if (!thread)
        return 0;
    struct io_kiocb *request = (struct io_kiocb *)number_at(ctx, 0);
    struct submission *place = place_of_request((__u64)request);
    const __u8 opcode = PEEK(request, opcode);
    // It will post a completion only if it fails.
    const bool is_silent = PEEK(request, flags) & REQ_F_CQE_SKIP;
    if (place)
        *place = (struct submission){(__u64)request, is_silent ? COUNTED_ALREADY : start_of_call(thread) ?: bpf_ktime_get_ns()};
    if (opcode_traits[opcode] & OPCODE_REPEATS)
        note_repeater(request);
    book_quick_probe(thread, 1);
    if (likely(!is_silent))
        return 0;
    const struct completion done = {.opcode = opcode};
    count_completion(id, &done);
    return 0;
}

SEC("tp_btf/io_uring_submit_req")
int io_uring_submit_req(__u64 *ctx) {
    return submit(ctx);
}

// Its name until Linux 6.3.
SEC("tp_btf/io_uring_submit_sqe")
int io_uring_submit_sqe(__u64 *ctx) {
    return submit(ctx);
}

// A socket has become ready. This finds the requests that were made before the trace.
SEC("tp_btf/io_uring_task_add")
int io_uring_task_add(__u64 *ctx) {
    note_repeater((struct io_kiocb *)number_at(ctx, 0));
    return spend_dispatch(GROUP_IO);
}

SEC("tp_btf/io_uring_queue_async_work")
int io_uring_queue_async_work(__u64 *ctx) {
    __u32 id = 0;
    struct thread_slot *thread = counted_thread(bpf_get_current_task_btf(), &id);
    if (!thread)
        return 0;
    const __u32 detail = make_ring_detail(RING_HANDED_OVER, ((struct io_kiocb *)ctx[0])->opcode);
    const __u32 counted_in = row_id(id, make_row_key(ROW_RING, detail, CALL_NONE));
    struct row *row = entry(&rows, counted_in);
    if (counted_in && row)
        add_sum(row, SUM_COUNT, 1, true);
    book_quick_probe(thread, 1);
    return 0;
}

// NULL if it is not known. The request is alive for as long as it repeats.
static __always_inline struct io_kiocb *repeater_of(__u64 ring, __u64 user_data) {
    const __u64 *place = place_of_repeater(ring, user_data);
    struct io_kiocb *request = place ? (struct io_kiocb *)*place : NULL;
    return request && (__u64)PEEK(request, ctx) == ring && PEEK(request, cqe.user_data) == user_data
               ? request
               : NULL;
}

// COUNTED_ALREADY, or 0 if it is not known. A multishot request is never timed.
static __always_inline __u64 take_start(struct io_kiocb *request) {
    struct submission *place = place_of_request((__u64)request);
    if (!place || place->address != (__u64)request)
        return 0;
    place->address = 0;
    return place->start_ns;
}

__noinline __u64 identify_ring_file(__u64 address) {
    struct file *file = (struct file *)address;
    struct inode *inode = PEEK(file, f_inode);
    struct socket *socket = socket_of(file, inode);
    return socket ? identify_socket((__u64)socket, SCRATCH_RING, 0, 0, false)
                  : identify_file(bpf_get_current_task_btf(), file, inode, SCRATCH_RING);
}

// `request` is null if it is not known, and `start_ns` is 0 if it is not to be timed.
__noinline int complete(__u32 thread_id, __u64 address, __s32 result, __u64 start_ns) {
    struct io_kiocb *request = (struct io_kiocb *)address;
    struct task_struct *task = bpf_get_current_task_btf();
    struct thread_slot *thread = entry(&threads, thread_id);
    struct run *run = entry(&runs, 0);
    if (!thread || !run)
        return 0;
    struct completion done = {.opcode = request ? PEEK(request, opcode) : OPCODE_UNKNOWN,
                              .result = result};
    if (start_ns && has_counted_since(GROUP_IO, start_ns))
        done.ns = clamp_to((__s64)(bpf_ktime_get_ns() - start_ns), ~0ULL);
    const __u64 file = request ? (__u64)PEEK(request, file) : 0;
    *run = (struct run){.task = (__u64)task,
                        .start_ns = start_ns,
                        .switches = switches_of(task),
                        .file = file,
                        .ns = done.ns,
                        .bytes = bytes_of(&done),
                        .opcode = done.opcode,
                        .result = result,
                        .row = count_completion(thread_id, &done),
                        .use = NO_USE,
                        .cell = CELL_TIME + time_bucket(done.ns)};
    if (file && settings.objects) {
        done.object = identify_ring_file(file);
        run->use = count_on_object(thread->process, &done);
    }
    if (run->row && done.ns && result >= 0 && start_ns == start_of_call(thread))
        run->left = LONGEST_RUN - 1;
    return book_quick_probe(thread, 3);
}

SEC("tp_btf/io_uring_complete")
int io_uring_complete(__u64 *ctx) {
    __u32 id = 0;
    struct task_struct *task = bpf_get_current_task_btf();
    struct thread_slot *thread = counted_thread(task, &id);
    struct run *run = entry(&runs, 0);
    if (!thread || !run)
        return 0;
    book_quick_probe(thread, 1);
    struct io_uring_cqe *posted = (struct io_uring_cqe *)number_at(ctx, 2);
    __s32 result;
    __u32 flags;
    if (passes_completion) {
        result = PEEK(posted, res);
        flags = PEEK(posted, flags);
    } else {
        result = (__s32)ctx[3];
        flags = ctx[4];
        barrier();  // or the compiler selects an address, which the verifier refuses
    }
    // A send without copying posts a second one when its buffer is free.
    if (flags & IORING_CQE_F_NOTIF)
        return 0;
    struct io_kiocb *request = (struct io_kiocb *)number_at(ctx, 1);
    if (unlikely(!request)) {
        request = repeater_of(number_at(ctx, 0),
                              passes_completion ? PEEK(posted, user_data) : (__u64)posted);
        if (request)
            take_start(request);
        return complete(id, (__u64)request, result, 0);
    }
    const __u64 start_ns = take_start(request);
    if (run->left && run->start_ns == start_ns && start_ns == start_of_call(thread) &&
        run->task == (__u64)task && run->switches == switches_of(task) && run->result == result &&
        run->opcode == PEEK(request, opcode) && run->file == (__u64)PEEK(request, file) &&
        extend_run(run))
        return 0;
    if (unlikely(start_ns == COUNTED_ALREADY))
        return result < 0 ? count_late_error(id, PEEK(request, opcode)) : 0;
    return complete(id, (__u64)request, result, start_ns);
}

// A completion that finds its queue full does not come to the probe above, and has no request.
SEC("tp_btf/io_uring_cqe_overflow")
int io_uring_cqe_overflow(__u64 *ctx) {
    __u32 id = 0;
    struct thread_slot *thread = counted_thread(bpf_get_current_task_btf(), &id);
    const struct completion done = {.opcode = OPCODE_UNKNOWN, .result = (__s32)ctx[2]};
    if (!thread)
        return 0;
    count_completion(id, &done);
    return book_quick_probe(thread, 2);
}
