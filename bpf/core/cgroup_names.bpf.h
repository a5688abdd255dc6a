// Sends user space the names of the targets' cgroups. It could not look them up: by then the
// process may have gone, and the cgroup too.
#pragma once

#include "targets.bpf.h"

enum { DEEPEST_NAMED_CGROUP = 32 };

ARRAY_MAP(named_cgroups, struct named_cgroups, 1, BPF_F_MMAPABLE);

// Returns the parent's address. A message that finds no room is sent at the next occasion.
static __always_inline __u64 name_one_cgroup(struct named_cgroups *named, struct cgroup *cgroup) {
    struct cgroup *parent = BPF_CORE_READ(cgroup, self.parent, cgroup);
    struct kernfs_node *node = BPF_CORE_READ(cgroup, kn);
    const __u64 id = BPF_CORE_READ(node, id);
    if (named->ids[id % NAMED_CGROUPS] == id)
        return (__u64)parent;
    struct cgroup_message message = {{MESSAGE_CGROUP, 0, id}, BPF_CORE_READ(parent, kn, id), {}};
    const __u64 size =
        bpf_probe_read_kernel_str(message.name, sizeof(message.name), BPF_CORE_READ(node, name));
    if (size <= NAME_PART_SIZE &&
        !bpf_ringbuf_output(&mailbox, &message, offsetof(struct cgroup_message, name) + size, 0))
        named->ids[id % NAMED_CGROUPS] = id;
    return (__u64)parent;
}

__noinline __u64 name_cgroup_and_find_parent(__u64 address) {
    struct named_cgroups *named = entry(&named_cgroups, 0);
    return named ? name_one_cgroup(named, (struct cgroup *)address) : 0;
}

// And its ancestors.
__noinline int announce_cgroup(__u64 address) {
    for (int depth = 0; address && depth < DEEPEST_NAMED_CGROUP; depth++)
        address = name_cgroup_and_find_parent(address);
    return 0;
}

static __always_inline void announce_cgroup_of(struct task_struct *task) {
    announce_cgroup((__u64)BPF_CORE_READ(task, cgroups, dfl_cgrp));
}
