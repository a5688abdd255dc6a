#include "collect/bpf_object.h"
#include "collect/host.h"
#include "collect/subjects.h"

// The skeleton names abi.h's types, so it comes after it.
#include "traps.skel.h"

namespace systoll {
namespace {

// Empty if the proxies apply.
std::string why_no_proxies(const KernelTypes& kernel) {
    if (!is_hardware_guest()) return "this is not a hardware-assisted x86 guest";
    if (!kernel.arguments_of("write_msr") || !kernel.arguments_of("tlb_flush"))
        return "this kernel traces no MSR writes or TLB flushes";
    return {};
}

class TrapProbes final : public SubjectProbes {
public:
    TrapProbes(const Probes& probes) : no_proxies_(why_no_proxies(probes.kernel_types())) {
        skeleton_->rodata->settings = probes.wanted();
        bpf_program* program = nullptr;
        bpf_object__for_each_program(program, skeleton_->obj) {
            bpf_program__set_autoload(
                program,
                is_proxy(program)
                    ? no_proxies_.empty()
                    : probes.kernel_types().arguments_of(bpf_program__name(program)).has_value());
        }
        skeleton_.share_maps_of(probes.shared_maps());
        skeleton_.load("interrupt", probes.kernel_types());
    }

    [[nodiscard]] const BpfObject& object() const override { return skeleton_; }
    [[nodiscard]] std::uint64_t skipped_runs() const override {
        std::uint64_t total = 0;
        bpf_program* program = nullptr;
        bpf_object__for_each_program(program, skeleton_->obj) total +=
            is_proxy(program) ? 0 : skipped_runs_of(program);
        return total;
    }
    void start() override { links_ = skeleton_.attach_tracepoints(); }
    void stop() override { links_.clear(); }

    void harvest(Sample& into, const cpu_counters& /*counters*/) override {
        into.interrupts.data.emplace();
        into.proxies.unavailable = no_proxies_;
        if (no_proxies_.empty()) into.proxies.data = {growth(skipped_proxy_runs(), seen_skipped_)};
    }

private:
    [[nodiscard]] bool is_proxy(const bpf_program* program) const {
        return program == skeleton_->progs.write_msr || program == skeleton_->progs.tlb_flush;
    }

    // These two fire inside themselves, nearly always for events that they would ignore: a flush
    // on the receiving CPU, or the doorbell's own interrupt. So their skips are reported apart.
    [[nodiscard]] std::uint64_t skipped_proxy_runs() const {
        return skipped_runs_of(skeleton_->progs.write_msr) +
               skipped_runs_of(skeleton_->progs.tlb_flush);
    }

    std::string no_proxies_;
    Skeleton<traps_bpf> skeleton_;
    std::vector<Link> links_;
    __u64 seen_skipped_ = 0;
};

}  // namespace

std::unique_ptr<SubjectProbes> load_trap_probes(const Probes& probes) {
    return std::make_unique<TrapProbes>(probes);
}

}  // namespace systoll
