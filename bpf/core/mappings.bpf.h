// Finds a process's mapping at an address. With interrupts off, bpf_find_vma costs an interrupt of
// its own and works only once, so this walks the maple tree itself.
#pragma once

#include "peek.bpf.h"

enum maple_type { maple_leaf_64, maple_arange_64 };

enum {
    MAPLE_TYPE_SHIFT = 3,
    MAPLE_NODE_BYTES = 256,
    MAPLE_PIVOTS = 15,
    MAPLE_GAP_NODE_PIVOTS = 9,
    TALLEST_TREE = 8,
};

// A node has its parent, then the last address of each slot but the last, and then the slots.
__noinline __u64 slot_for(__u64 node, __u32 pivots, __u64 address) {
    __u64 ends[MAPLE_PIVOTS];
    if (bpf_probe_read_kernel(ends, sizeof(ends), (void *)node + 8))
        return 0;
    __u64 slot = 0;
    for (; slot < MAPLE_PIVOTS && slot < pivots && ends[slot] < address; slot++)
        barrier();
    return peek((void *)node + 8 * (1 + pivots + slot));
}

// No lock is held, so the caller checks that the address is within what it gets.
static __always_inline __u64 find_mapping(struct mm_struct *memory, __u64 address) {
    __u64 next = peek(&memory->mm_mt.ma_root);
    for (int depth = 0; next && depth < TALLEST_TREE; depth++) {
        const __u32 type = next >> MAPLE_TYPE_SHIFT & 15;
        const bool has_gaps = type == bpf_core_enum_value(enum maple_type, maple_arange_64);
        next = slot_for(next & -MAPLE_NODE_BYTES, has_gaps ? MAPLE_GAP_NODE_PIVOTS : MAPLE_PIVOTS,
                        address);
        if (type == bpf_core_enum_value(enum maple_type, maple_leaf_64))
            return next;
    }
    return 0;
}

// An overlay maps the file of one of its layers. Since Linux 6.7 that file has the layer's path,
// and a backing_file around it has the one that the program opened. FMODE_BACKING is a macro, and
// has been either of two bits, so what lies there is checked to be a path.
static __always_inline struct path *path_of_mapped(struct file *file) {
    const __u32 maybe_backing = 1 << 24 | 1 << 25;
    if (!bpf_core_field_exists(struct backing_file, user_path) ||
        !(PEEK(file, f_mode) & maybe_backing))
        return &file->f_path;
    struct path *path = &((struct backing_file *)file)->user_path;
    const struct super_block *filesystem = BPF_CORE_READ(path, dentry, d_sb);
    const bool is_path = filesystem && filesystem == BPF_CORE_READ(path, mnt, mnt_root, d_sb);
    return is_path ? path : &file->f_path;
}
