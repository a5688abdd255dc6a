// Folios, dentries and memory cgroups, and how they differ between kernels.
#pragma once

#include "compat.bpf.h"

enum pageflags { PG_head };
enum cgroup_subsys_id { io_cgrp_id, memory_cgrp_id };

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct folio {
    struct address_space *mapping;
    unsigned long index;
    unsigned long memcg_data;
    unsigned long _flags_1;
    unsigned char _folio_order;
};

struct obj_cgroup {
    struct mem_cgroup *memcg;
};

struct dentry___union {
    union {
        struct hlist_node d_alias;
    } d_u;
};

struct dentry___plain {
    struct hlist_node d_alias;
};

#pragma clang attribute pop

static __always_inline __u64 folio_pages(struct folio *folio) {
    // The flags are the first word, whichever type wraps them.
    if (!(*(unsigned long *)folio >> bpf_core_enum_value(enum pageflags, PG_head) & 1))
        return 1;
    // 6.1 has _flags_1 too, but the order moved there only when _folio_order went.
    if (bpf_core_field_exists(folio->_folio_order))
        return 1ULL << (folio->_folio_order & 31);
    return 1ULL << (folio->_flags_1 & 31);
}

// The second word of a tail page is odd. It holds the address of the head, which is below the tail,
// or in the newest kernels a mask that gives that address.
static __always_inline struct folio *folio_of_page(__u64 page) {
    __u64 head = 0;
    bpf_probe_read_kernel(&head, sizeof(head), (void *)page + sizeof(head));
    if (!(head & 1))
        return (struct folio *)page;
    return (struct folio *)(head < page ? head - 1 : page & head);
}

static __always_inline struct dentry *first_dentry(struct inode *inode) {
    void *alias = BPF_CORE_READ(inode, i_dentry.first);
    if (!alias)
        return NULL;
    if (bpf_core_field_exists(struct dentry___plain, d_alias))
        return alias - bpf_core_field_offset(struct dentry___plain, d_alias);
    return alias - bpf_core_field_offset(struct dentry___union, d_u.d_alias);
}

// The task's place in a controller's hierarchy, which with cgroup v1 is not the unified one.
static __always_inline struct cgroup_subsys_state *cgroup_state_of(struct task_struct *task,
                                                                   __u32 controller) {
    struct cgroup_subsys_state **states =
        (void *)BPF_CORE_READ(task, cgroups) + bpf_core_field_offset(struct css_set, subsys);
    struct cgroup_subsys_state *state = NULL;
    bpf_probe_read_kernel(&state, sizeof(void *), states + controller);
    return state;
}

static __always_inline struct cgroup *memory_cgroup_of_task(struct task_struct *task) {
    if (!bpf_core_enum_value_exists(enum cgroup_subsys_id, memory_cgrp_id))
        return NULL;
    struct cgroup_subsys_state *state =
        cgroup_state_of(task, bpf_core_enum_value(enum cgroup_subsys_id, memory_cgrp_id));
    return BPF_CORE_READ(state, cgroup);
}

static __always_inline struct cgroup *memory_cgroup_of_folio(struct folio *folio) {
    if (!bpf_core_field_exists(folio->memcg_data))
        return NULL;
    // A mem_cgroup begins with its cgroup_subsys_state.
    struct cgroup_subsys_state *state = (void *)(folio->memcg_data & ~7UL);
    struct cgroup *cgroup = BPF_CORE_READ(state, cgroup);
    if (cgroup && BPF_CORE_READ(cgroup, self.cgroup) == cgroup)
        return cgroup;
    // Since folios are reparented when their cgroup dies, they point to an obj_cgroup instead.
    // BTF does not show that change.
    if (!bpf_core_field_exists(struct obj_cgroup, memcg))
        return NULL;
    state = (void *)BPF_CORE_READ((struct obj_cgroup *)state, memcg);
    return BPF_CORE_READ(state, cgroup);
}
