// Whether a read or write went through the page cache.
#pragma once

#include "peek.bpf.h"

enum { DEEPEST_STACK_OF_FILESYSTEMS = 2 };

static __always_inline bool is_file(struct file *file) {
    struct address_space *mapping = BPF_CORE_READ(file, f_mapping);
    return mapping && mapping == BPF_CORE_READ(file, f_inode, i_mapping);
}

// overlayfs is often a module, whose types cannot be relocated. Its private data is the file
// beneath, or since 6.13 that file and then the one it was copied up to. So each guess is checked.
static __always_inline struct file *file_beneath(struct file *file) {
    void *private_data = BPF_CORE_READ(file, private_data);
    if (is_file(private_data))
        return private_data;
    struct file *pair[2] = {};
    bpf_probe_read_kernel(pair, sizeof(pair), private_data);
    struct file *newest = pair[1] ?: pair[0];
    return is_file(newest) ? newest : NULL;
}

// For a call that has just returned. Pipes, sockets and /proc have no pages; a file that drops its
// pages behind it may have none left, but the call added some. A file of a stacked filesystem has
// none either: they belong to the file beneath.
__noinline int is_buffered(__u32 fd, __u64 added_pages) {
    struct file *opened = file_of_fd(fd);
    struct file *file = opened;
    struct address_space *mapping = PEEK(file, f_mapping);
    bool has_pages = PEEK(mapping, nrpages);
    for (int depth = 0; !has_pages && depth < DEEPEST_STACK_OF_FILESYSTEMS; depth++) {
        if (!(PEEK(file, f_mode) & FMODE_ATOMIC_POS) ||
            !BPF_CORE_READ(mapping, host, i_sb, s_stack_depth))
            break;
        // Where it cannot be found, as with FUSE passthrough, it is taken to be an ordinary file.
        file = file_beneath(file);
        mapping = BPF_CORE_READ(file, f_mapping);
        has_pages = !file || BPF_CORE_READ(mapping, nrpages);
    }
    if (!opened || !(has_pages || added_pages) || PEEK(opened, f_flags) & O_DIRECT)
        return false;
    struct inode *host = PEEK(mapping, host);
    struct super_block *filesystem = PEEK(host, i_sb);
    return PEEK(filesystem, s_magic) != TMPFS_MAGIC;
}
