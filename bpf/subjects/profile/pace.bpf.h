// Keeps the walks within their share of each CPU.
//
// A sample's chance is a power of two that is settled before its time is known, and it stands for
// as much more time. So thinning adds noise, but no bias.
#pragma once

#define PROBE_GROUP GROUP_STANDING
#include "charge.bpf.h"
#include "walk.bpf.h"

// Each time that a CPU falls this far behind in paying for its walks, their chance is halved.
enum { HALVING_DEBT_NS = 100000000, MOST_HALVINGS = 20 };

enum sampler { SAMPLER_CPU, SAMPLER_SLEEPS, SAMPLERS };

struct pace {
    __u64 paid_ns;  // on the scheduler's clock
    __u64 count;
    __u64 ticked_ns;
};

KEYED_MAP(paces, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct pace, SAMPLERS);

static __always_inline __u64 scheduler_clock(void) {
    return run_queue_of(bpf_get_current_task_btf())->clock;
}

static __always_inline __u64 halvings_of(const struct pace *pace, __u64 now_ns) {
    return clamp_to((__s64)(pace->paid_ns - now_ns), (__u64)MOST_HALVINGS * HALVING_DEBT_NS) /
           HALVING_DEBT_NS;
}

// The profile gives way to the other probes when they come near the budget.
static __always_inline void pay_for_walk(struct pace *pace, const struct control *ctl,
                                         __u64 start_ns) {
    const struct cpu_budget *cpu = settings.budgeted ? entry(&cpu_budgets, 0) : NULL;
    const bool is_tight = cpu && 4 * cpu->level_ns > ctl->budget.bucket_ns;
    const __u64 now_ns = scheduler_clock();
    // Past that, a hypervisor had the CPU.
    const __u64 walk_ns = clamp_to((__s64)(bpf_ktime_get_ns() - start_ns), 1000000);
    pace->paid_ns = (pace->paid_ns > now_ns ? pace->paid_ns : now_ns) +
                    walk_ns * profile.rest_factor * (is_tight ? 4 : 1);
}
