// Writes a file's path for user space.
#pragma once

#include "maps.bpf.h"

__noinline int append_part(struct path_parts *path, __u64 name) {
    if (!path)
        return false;
    __u64 used = READ_ONCE(path->size);
    barrier_var(used);
    if (used > NAME_LAST_OFFSET)
        return false;
    const long size = bpf_probe_read_kernel_str(&path->text[used], NAME_PART_SIZE, (void *)name);
    if (size > 0)
        path->size = used + size;
    return size > 0;
}

// A dentry with no parent, such as an eventfd's, gives its name.
__noinline int write_path(struct path_parts *path, __u64 address) {
    struct dentry *dentry = (struct dentry *)address;
    if (!path)
        return 0;
    path->device = BPF_CORE_READ(dentry, d_sb, s_dev);
    path->size = 0;
    path->flags = FILE_NAME_CUT;
    for (int depth = 0; dentry && depth < 40; depth++) {
        struct dentry *parent = BPF_CORE_READ(dentry, d_parent);
        if (parent == dentry && depth > 0)
            path->flags = 0;
        if (!path->flags || !append_part(path, (__u64)BPF_CORE_READ(dentry, d_name.name)) ||
            parent == dentry)
            break;
        dentry = parent;
    }
    return 0;
}
