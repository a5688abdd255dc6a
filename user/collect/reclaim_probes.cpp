#include <fmt/core.h>

#include <ctime>

#include "collect/bpf_object.h"
#include "collect/subjects.h"

// The skeleton names abi.h's types, so it comes after it.
#include "reclaim.skel.h"

namespace systoll {
namespace {

// The coarse clock moves once a tick.
std::uint32_t tick_ns() {
    timespec step{};
    clock_getres(CLOCK_MONOTONIC_COARSE, &step);
    return static_cast<std::uint32_t>(step.tv_nsec);
}

class ReclaimProbes final : public SubjectProbes {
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
        skeleton_->rodata->settings = probes.wanted();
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
        skeleton_.share_maps_of(probes.shared_maps());
        skeleton_.load("reclaim", probes.kernel_types());
    }

    [[nodiscard]] const BpfObject& object() const override { return skeleton_; }

    void start() override { links_ = skeleton_.attach_tracepoints(); }

    void stop() override { links_.clear(); }

    void harvest(Sample& into, const cpu_counters& counters) override {
        ReclaimSample& reclaim = into.reclaim.data.emplace();
        for (std::size_t cause = 0; cause < STALL_CAUSES; cause++) {
            reclaim.host_stalls[cause] =
                growth(counters.host_stalls[cause], seen_.host_stalls[cause]);
            reclaim.host_stall_ns[cause] =
                growth(counters.host_stall_ns[cause], seen_.host_stall_ns[cause]);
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
    Skeleton<reclaim_bpf> skeleton_;
    std::vector<Link> links_;
    kswapd_nodes seen_kswapds_{};
    cpu_counters seen_{};
};

}  // namespace

std::unique_ptr<SubjectProbes> load_reclaim_probes(const Probes& probes) {
    return std::make_unique<ReclaimProbes>(probes);
}

}  // namespace systoll
