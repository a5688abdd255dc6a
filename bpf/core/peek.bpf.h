// Reads kernel memory through a pointer whose type the verifier does not know, such as a file in a
// table of descriptors. A bad address reads as 0.
//
// A helper call for each field would cost more than the rest of a probe. Since Linux 6.2 a cast
// makes each a plain load. Older kernels refuse a program that names the cast, so the probes
// that run most often are built twice.
#pragma once

#include "maps.bpf.h"

#ifdef PEEK_BY_CAST

extern void *bpf_rdonly_cast(const void *address, __u32 type_id) __ksym;

// settings.word_type is the id of a kernel struct that begins with a plain 64-bit number.
static __always_inline __u64 peek(const void *address) {
    return *(volatile __u64 *)bpf_rdonly_cast(address, settings.word_type);
}

#else

static __always_inline __u64 peek(const void *address) {
    __u64 word;
    bpf_probe_read_kernel(&word, sizeof(word), address);
    return word;
}

#endif

// Both architectures are little-endian, so a narrow field is the low end of the word.
#define PEEK(pointer, field) ((typeof((pointer)->field))peek(&(pointer)->field))

#define PEEK_BITS(pointer, field)                                       \
    (peek((char *)(pointer) + __CORE_RELO(pointer, field, BYTE_OFFSET)) \
         << __CORE_RELO(pointer, field, LSHIFT_U64) >>                  \
     __CORE_RELO(pointer, field, RSHIFT_U64))

static __always_inline struct file *file_of_task(struct task_struct *task, __u32 fd) {
    struct fdtable *table = task->files->fdt;
    return fd < table->max_fds ? (struct file *)peek(table->fd + fd) : NULL;
}

// The running task's.
static __always_inline struct file *file_of_fd(__u32 fd) {
    return file_of_task(bpf_get_current_task_btf(), fd);
}
