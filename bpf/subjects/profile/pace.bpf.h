// Keeps the walks within their share of each CPU.
//
// A sample's chance is a power of two that is settled before its time is known, and it stands for
// as much more time. So thinning adds noise, but no bias.
//
// Each kind of stack may take 30% of the budget on each CPU; past the budget, 15% for those on a
// CPU and 7.5% for sleeps; the timer's interrupts 12.5%; and naming them 25% on one CPU. With no
// budget, those are shares of 1%. While an exact trace is near the budget, only rare sleeps are
// sure of a sample, and the timer takes one stack in four. Past its share a kind is sampled less
// often, and each sample stands for more time. Naming has a quarter of a second of CPU time in
// hand, for the files and functions that it meets first. With `-p`, systoll spends up to 0.5 s on
// those before it begins.
#pragma once

#define PROBE_GROUP GROUP_PACED
#include "charge.bpf.h"
#include "walk.bpf.h"

// Each time that a CPU falls this far behind in paying for its walks, their chance is halved.
enum { HALVING_DEBT_NS = 100000000, MOST_HALVINGS = 20 };

enum {
    CPU_YIELD = 2,
    SLEEPS_YIELD = 4,
    CPU_HALVINGS_NEAR_BUDGET = 2,
    SITE_HALVINGS_NEAR_BUDGET = 7
};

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

// An exact trace is worth more than the profile's walks, so they thin out as it nears the
// budget.
static __always_inline bool is_near_budget(void) {
    const struct cpu_budget *cpu = settings.budgeted ? entry(&cpu_budgets, 0) : NULL;
    return cpu && !is_estimating() && 4 * cpu->level_ns > control.budget.bucket_ns;
}

static __always_inline __u64 halvings_of(const struct pace *pace, __u64 now_ns) {
    return clamp_to((__s64)(pace->paid_ns - now_ns), (__u64)MOST_HALVINGS * HALVING_DEBT_NS) /
           HALVING_DEBT_NS;
}

// Past the budget the windows need their share, and the profile takes `yield` times less.
static __always_inline void pay_for_walk(struct pace *pace, __u64 start_ns, __u64 yield) {
    const __u64 now_ns = scheduler_clock();
    // Past that, a hypervisor had the CPU.
    const __u64 walk_ns = clamp_to((__s64)(bpf_ktime_get_ns() - start_ns), 1000000);
    pace->paid_ns = (pace->paid_ns > now_ns ? pace->paid_ns : now_ns) +
                    walk_ns * profile.rest_factor * (is_estimating() ? yield : 1);
}
