// The probes of the page cache and those of reclaim both count kswapd's work.
#pragma once

#include "kswapd_abi.h"
#include "maps.bpf.h"

ARRAY_MAP(kswapds, struct kswapd_nodes, 1, BPF_F_MMAPABLE);

// kswapd's slot if the running task is one, which says its node in its name.
static __always_inline struct kswapd *current_kswapd(struct task_struct *task) {
    struct kswapd_nodes *all = entry(&kswapds, 0);
    if (!(task->flags & PF_KSWAPD) || !all)
        return NULL;
    __u64 node = task->comm[6] - '0';
    if (task->comm[7])
        node = node * 10 + task->comm[7] - '0';
    struct kswapd *kswapd = &all->nodes[node % MAX_NODES];
    if (kswapd->task != (__u64)task) {
        kswapd->base_cpu_ns = task->se.sum_exec_runtime - kswapd->cpu_ns;
        kswapd->task = (__u64)task;
    }
    return kswapd;
}
