// What the stack sampler and the list of slow calls share: their ring, and naming a file.
#pragma once

#include "charge.bpf.h"
#include "inspect_abi.h"

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 1 << 22);
} events SEC(".maps");

// Events are put together here, since they are too large for the BPF stack.
struct workbench {
    struct stack_event stack;
    struct file_event file;
    struct user_registers registers;
    __u64 owed_ns;  // time that no stack stands for yet
    __u64 due_ns;
};

KEYED_MAP(workbench, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct workbench, 1);

// Waking user space costs the target an interrupt, so it is done only when there is a reason.
static __always_inline bool send(void *event, __u64 size, bool urgent) {
    urgent |= bpf_ringbuf_query(&events, BPF_RB_AVAIL_DATA) > 1 << 19;
    return !bpf_ringbuf_output(&events, event, size,
                               urgent ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

__noinline int append_part(__u64 name) {
    struct workbench *bench = entry(&workbench, 0);
    if (!bench)
        return false;
    struct path_parts *path = &bench->file.path;
    __u64 used = READ_ONCE(path->size);
    barrier_var(used);
    if (used > NAME_LAST_OFFSET)
        return false;
    const long size = bpf_probe_read_kernel_str(&path->text[used], NAME_PART_SIZE, (void *)name);
    if (size > 0)
        path->size = used + size;
    return size > 0;
}

// Puts a dentry's path in the workbench. One with no parent, such as an eventfd's, gives its name.
__noinline int write_path(__u64 address) {
    struct workbench *bench = entry(&workbench, 0);
    struct dentry *dentry = (struct dentry *)address;
    if (!bench)
        return 0;
    struct path_parts *path = &bench->file.path;
    path->device = BPF_CORE_READ(dentry, d_sb, s_dev);
    path->size = 0;
    path->flags = FILE_NAME_CUT;
    for (int depth = 0; dentry && depth < 40; depth++) {
        struct dentry *parent = BPF_CORE_READ(dentry, d_parent);
        if (parent == dentry && depth > 0)
            path->flags = 0;
        if (!path->flags || !append_part((__u64)BPF_CORE_READ(dentry, d_name.name)) ||
            parent == dentry)
            break;
        dentry = parent;
    }
    return 0;
}
