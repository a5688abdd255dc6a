// Books the probes' time against the overhead budget. With no budget the verifier removes it all.
#pragma once

#include "maps.bpf.h"

enum {
    FILL_EVERY_NS = 50000,
    // A frequent probe times one run in 16, chosen at random.
    TIMED_RUN_BITS = 4,
    // Past these, an interrupt or a hypervisor had the CPU.
    LONGEST_RUN_NS = 10000,
    LONGEST_RARE_RUN_NS = 100000,
};

// `group` was the last to spend.
__noinline int fill_bucket(__u64 group) {
    struct cpu_budget *cpu = entry(&cpu_budgets, 0);
    if (!cpu || group >= PROBE_GROUPS)
        return 0;
    struct budget *budget = &control.budget;
    const __u64 now_ns = bpf_ktime_get_ns();
    const __u64 drained_ns = (now_ns - cpu->filled_at_ns) / 1000 * budget->drain_ppm / 1000;
    if (cpu->epoch != budget->epoch || drained_ns > cpu->level_ns) {
        cpu->level_ns = 0;
        __builtin_memcpy(cpu->spent_when_empty_ns, cpu->spent_ns, sizeof(cpu->spent_ns));
        cpu->spent_when_empty_ns[group] -= cpu->unbooked_ns;
    } else {
        cpu->level_ns -= drained_ns;
    }
    cpu->level_ns += cpu->unbooked_ns;
    cpu->unbooked_ns = 0;
    cpu->filled_at_ns = now_ns;
    cpu->epoch = budget->epoch;
    __u32 alarm = 1 + bpf_get_smp_processor_id();
    if (cpu->level_ns > budget->bucket_ns && !__sync_val_compare_and_swap(&budget->alarm, 0, alarm))
        bpf_ringbuf_output(&alarm_bell, &alarm, sizeof(alarm), BPF_RB_FORCE_WAKEUP);
    return 0;
}

static __always_inline bool is_between_windows(void) {
    return settings.budgeted && !control.budget.since_ns[GROUP_SYSCALLS];
}

static __always_inline bool is_estimating(void) {
    return settings.budgeted && control.budget.is_estimating;
}

static __always_inline void spend(enum probe_group group, __u32 ns) {
    struct cpu_budget *cpu = settings.budgeted ? entry(&cpu_budgets, 0) : NULL;
    if (!cpu)
        return;
    cpu->spent_ns[group] += ns;
    // Then the windows pay for it, and no group is detached for its sake.
    if (group == GROUP_PACED && is_estimating())
        return;
    cpu->unbooked_ns += ns;
    if (unlikely(cpu->unbooked_ns >= FILL_EVERY_NS))
        fill_bucket(group);
}

// For a probe that does next to nothing.
static __always_inline int spend_dispatch(enum probe_group group) {
    if (settings.budgeted)
        spend(group, control.costs.dispatch_ns);
    return 0;
}

// For one that times itself.
static __always_inline __u64 begin_spending(void) {
    return settings.budgeted ? bpf_ktime_get_ns() : 0;
}

static __always_inline int spend_since(enum probe_group group, __u64 start_ns) {
    if (settings.budgeted) {
        const __u32 own_ns = clamp_to((__s64)(bpf_ktime_get_ns() - start_ns), LONGEST_RARE_RUN_NS);
        spend(group, own_ns + control.costs.dispatch_ns);
    }
    return 0;
}

static __always_inline bool is_drawn_for_timing(__u64 *random) {
    *random = *random * 6364136223846793005ULL + 1442695040888963407ULL;
    return unlikely(*random >> (64 - TIMED_RUN_BITS) == 0);
}

// For one that runs too often to read the clock each time. Returns 0 unless this run is timed.
static __always_inline __u64 begin_run(void) {
    struct cpu_budget *cpu = settings.budgeted ? entry(&cpu_budgets, 0) : NULL;
    return cpu && is_drawn_for_timing(&cpu->random) ? bpf_ktime_get_ns() : 0;
}

// The cost of all the runs that a timed one stands for.
static __always_inline __u32 cost_of_runs(__u64 start_ns) {
    const __u64 ns = bpf_ktime_get_ns() - start_ns;
    const __u32 own_ns = clamp_to((__s64)(ns - control.costs.clock_ns), LONGEST_RUN_NS);
    return (own_ns + control.costs.dispatch_ns) << TIMED_RUN_BITS;
}

static __always_inline int end_run(enum probe_group group, __u64 start_ns) {
    if (start_ns)
        spend(group, cost_of_runs(start_ns));
    return 0;
}

// A group is attached a little before it counts, and detached a little after.
static __always_inline bool is_paused(enum probe_group group) {
    if (control.has_ended)
        return true;
    return settings.budgeted && group != GROUP_STANDING &&
           !control.budget.since_ns[group % GROUP_STANDING];
}

// Whether the group has been counting, without a break, since that time.
static __always_inline bool has_counted_since(enum probe_group group, __u64 time_ns) {
    return !settings.budgeted ||
           (control.budget.since_ns[group] && control.budget.since_ns[group] <= time_ns);
}

static __always_inline bool is_window_open(void) {
    return settings.budgeted && control.budget.window_start_ns && !control.budget.window_end_ns;
}
