#include "subjects/reclaim/probes.h"

#include <fmt/core.h>

#include "base/clock.h"
#include "subjects/reclaim/report.h"
#include "trace/subject_probes.h"

// The skeleton names abi.h's types, so it comes after it.
#include "reclaim.skel.h"

namespace systoll {
namespace {

class ReclaimProbes final : public ProbesOf<reclaim_bpf, ReclaimSample> {
public:
    ReclaimProbes(const Probes& probes) : kswapds_(*probes.tables().kswapds) {
        const KernelTypes& kernel = probes.kernel_types();
        const int throttle_arguments = kernel.arguments_of("balance_dirty_pages").value_or(0);
        if (throttle_arguments != 8 && throttle_arguments != 12) {
            throw Error(
                fmt::format("this kernel's balance_dirty_pages tracepoint has an unknown form, "
                            "with {} arguments",
                            throttle_arguments));
        }
        skeleton_->rodata->tick_ns = tick_ns();
        skeleton_->rodata->throttle_has_control = throttle_arguments == 8 ? 1 : 0;
        // A kernel built without these features has no such stalls.
        const auto& programs = skeleton_->progs;
        for (bpf_program* optional :
             {programs.mm_vmscan_memcg_reclaim_begin, programs.mm_vmscan_memcg_reclaim_end,
              programs.mm_compaction_begin, programs.mm_compaction_end}) {
            bpf_program__set_autoload(optional,
                                      kernel.arguments_of(bpf_program__name(optional)).has_value());
        }
        load_beside(probes, "reclaim");
    }

    void harvest(Sample& into) override {
        ReclaimSample& reclaim = into.of<ReclaimSample>().data.emplace();
        const auto totals = sum_per_cpu<stall_totals>(skeleton_->maps.stall_totals);
        for (std::size_t cause = 0; cause < STALL_CAUSES; cause++) {
            reclaim.host_stalls[cause] = growth(totals.counts[cause], seen_.counts[cause]);
            reclaim.host_stall_ns[cause] = growth(totals.ns[cause], seen_.ns[cause]);
        }
        run_program(skeleton_->progs.read_kswapd_cpu);
        for (std::uint32_t node = 0; node < MAX_NODES; node++) {
            kswapd& now = kswapds_.nodes[node];
            kswapd& seen = seen_kswapds_.nodes[node];
            if (load(now.task) == 0) continue;
            reclaim.nodes.push_back({
                .node = node,
                .wakeups = growth(load(now.wakeups), seen.wakeups),
                .cpu_ns = growth(load(now.cpu_ns), seen.cpu_ns),
                .probe_ns = growth(load(now.probe_ns), seen.probe_ns),
                .evicted_pages = growth(load(now.evicted_pages), seen.evicted_pages),
            });
        }
    }

private:
    kswapd_nodes& kswapds_;
    kswapd_nodes seen_kswapds_{};
    stall_totals seen_{};
};

}  // namespace

std::shared_ptr<SubjectProbes> load_reclaim_probes(const Probes& probes) {
    if (probes.wanted().page_cache == 0) throw Error("turned off by --no-cache");
    return std::make_shared<ReclaimProbes>(probes);
}

}  // namespace systoll
