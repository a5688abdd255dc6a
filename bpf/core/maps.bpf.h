// The maps that every subject shares. The tasks object creates them; the others reuse them.
// User space sets the sizes left at 1.
#pragma once

#include "chosen_cgroups.h"
#include "compat.bpf.h"

#define MAP(name, map_type, key_type, value_type, entries, flags) \
    struct {                                                      \
        __uint(type, map_type);                                   \
        __uint(max_entries, entries);                             \
        __uint(map_flags, flags);                                 \
        __type(key, key_type);                                    \
        __type(value, value_type);                                \
    } name SEC(".maps")

#define ARRAY_MAP(name, value_type, entries, flags) \
    MAP(name, BPF_MAP_TYPE_ARRAY, __u32, value_type, entries, flags)
#define KEYED_MAP(name, map_type, key_type, value_type, entries) \
    MAP(name, map_type, key_type, value_type, entries, 0)

// A variable needs no lookup. Each of these two is alone in its section, which is shared like a
// map, so a variable of one object's own is marked `OWN`. A hidden one is not mapped by user space.
struct control control SEC(".data.control");
__hidden struct task_index task_index;
#define OWN SEC(".data")

ARRAY_MAP(threads, struct thread_slot, 1, BPF_F_MMAPABLE);
ARRAY_MAP(processes, struct process_slot, 1, BPF_F_MMAPABLE);
ARRAY_MAP(rows, struct row, 1, BPF_F_MMAPABLE);
ARRAY_MAP(chunks, struct chunk, 1, BPF_F_MMAPABLE);
ARRAY_MAP(free_ids, __u64, 1, BPF_F_MMAPABLE);
ARRAY_MAP(chosen_cgroups, struct chosen_cgroups, 1, BPF_F_MMAPABLE);
KEYED_MAP(thread_of_task, BPF_MAP_TYPE_HASH, __u64, __u32, 1);
KEYED_MAP(cpu_counters, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct cpu_counters, 1);

KEYED_MAP(cpu_budgets, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct cpu_budget, 1);

// The sizes are multiples of every page size.
struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, MAILBOX_BYTES);
} mailbox SEC(".maps");

// It carries no data, and only wakes the window switch when a bucket overflows.
struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 1 << 16);
} alarm_bell SEC(".maps");

const volatile struct settings settings;

char LICENSE[] SEC("license") = "Dual MIT/GPL";

static __always_inline void *entry(void *map, __u32 index) {
    return bpf_map_lookup_elem(map, &index);
}

// The verifier keeps treating a copied pointer as one; a global function needs a number.
static __always_inline __u64 address_of(const void *pointer) {
    __u64 address = 0;
    bpf_probe_read_kernel(&address, sizeof(address), &pointer);
    return address;
}

static __always_inline __u64 clamp_to(__s64 value, __u64 limit) {
    if (value < 0)
        return 0;
    return (__u64)value < limit ? (__u64)value : limit;
}

static __always_inline __u64 less_by(__u64 amount, __u64 part) {
    return amount > part ? amount - part : 0;
}

static __always_inline __u32 traits_of(__u64 call) {
    barrier_var(call);
    return call < CALL_COUNT ? settings.call_traits[call] : 0;
}

static __always_inline __u32 roles_of(__u64 call) {
    barrier_var(call);
    return settings.objects && call < CALL_COUNT ? settings.call_roles[call] : 0;
}

static __always_inline __u32 class_of(__u64 call) {
    barrier_var(call);
    return call < CALL_COUNT ? settings.call_classes[call] : 0;
}

static __always_inline bool is_systoll_pid(__u32 pid) {
    return pid == control.self_kernel_pid ||
           (settings.budgeted && pid && pid == control.budget.switch_kernel_pid);
}

static __always_inline bool is_systoll(struct task_struct *task) {
    return is_systoll_pid(task->tgid);
}

// systoll's own calls are traced only to time the probes, so they are no loss.
static __always_inline void count_loss(enum loss cause) {
    if (!is_systoll(bpf_get_current_task_btf()))
        __sync_fetch_and_add(&control.losses[cause], 1);
}
