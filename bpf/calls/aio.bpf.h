// Counts the operations of Linux AIO. It has no tracepoints, so they are read from the requests
// that io_submit has just accepted.
#pragma once

#include "targets.bpf.h"

enum {
    AIO_READV = 7,
    AIO_WRITEV = 8,
    AIO_OPCODES = 9,
    AIO_BATCH = 32,
    MOST_AIO = 1024
};  // of requests, and vectors

// The start of a struct iocb.
struct aio_request {
    __u64 data;
    __u64 key_and_flags;
    __u16 opcode;
    __u16 priority;
    __u32 fd;
    __u64 buffer;
    __u64 size;  // in bytes, or in vectors
};

// Of at most a batch of them.
__noinline __u64 size_of_vectors(__u64 vectors, __u64 count) {
    __u64 bytes = 0;
    for (__u64 i = 0; i < AIO_BATCH && i < count; i++) {
        __u64 size = 0;
        bpf_probe_read_user(&size, sizeof(size), (void *)(vectors + 16 * i + 8));
        bytes += size;
    }
    return bytes;
}

// Returns its bytes, above its opcode.
__noinline __u64 read_aio_request(__u64 pointer) {
    struct aio_request request;
    if (bpf_probe_read_user(&pointer, sizeof(pointer), (void *)pointer) ||
        bpf_probe_read_user(&request, sizeof(request), (void *)pointer) ||
        request.opcode >= AIO_OPCODES)
        return AIO_OPCODES;
    if (request.opcode < AIO_READV)
        return request.size << 8 | request.opcode;
    __u64 bytes = 0;
    for (__u64 first = 0; first < MOST_AIO && first < request.size; first += AIO_BATCH)
        bytes += size_of_vectors(request.buffer + 16 * first, request.size - first);
    return bytes << 8 | request.opcode;
}

__noinline int count_aio_request(__u32 thread_id, __u64 pointer) {
    const __u64 request = read_aio_request(pointer);
    const __u32 id = row_id(thread_id, make_row_key(ROW_AIO, request & 0xff, CALL_NONE));
    struct row *row = entry(&rows, id);
    if (!id || !row)
        return 0;
    add_sum(row, SUM_AMOUNT, request >> 8, true);
    add_sum(row, SUM_COUNT, 1, true);
    return 0;
}

// Two short loops cost the verifier far less than one long one.
__noinline int count_aio_batch(__u32 thread_id, __u64 list, __s64 count) {
    for (__s64 i = 0; i < AIO_BATCH && i < count; i++)
        count_aio_request(thread_id, list + 8 * i);
    return 0;
}

__noinline int count_aio(__u32 thread_id, __u64 list, __s64 accepted) {
    for (__s64 first = 0; first < MOST_AIO && first < accepted; first += AIO_BATCH)
        count_aio_batch(thread_id, list + 8 * first, accepted - first);
    if (accepted > MOST_AIO)
        count_loss(LOSS_NO_ROW);
    return 0;
}
