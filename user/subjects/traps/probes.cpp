#include "subjects/traps/probes.h"

#include "host/facts.h"
#include "subjects/traps/report.h"
#include "trace/subject_probes.h"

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

class TrapProbes final : public ProbesOf<traps_bpf, InterruptSample> {
public:
    TrapProbes(const Probes& probes) : no_proxies_(why_no_proxies(probes.kernel_types())) {
        bpf_program* program = nullptr;
        bpf_object__for_each_program(program, skeleton_->obj) {
            bpf_program__set_autoload(
                program,
                is_proxy(program)
                    ? no_proxies_.empty()
                    : probes.kernel_types().arguments_of(bpf_program__name(program)).has_value());
        }
        load_beside(probes, "interrupt");
    }

    [[nodiscard]] std::uint64_t skipped_runs() const override {
        std::uint64_t total = 0;
        bpf_program* program = nullptr;
        bpf_object__for_each_program(program, skeleton_->obj) total +=
            is_proxy(program) ? 0 : skipped_runs_of(program);
        return total;
    }

    void harvest(Sample& into) override {
        into.of<InterruptSample>().data.emplace();
        into.of<ProxySample>().unavailable = no_proxies_;
        if (no_proxies_.empty())
            into.of<ProxySample>().data = {growth(skipped_proxy_runs(), seen_skipped_)};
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
    __u64 seen_skipped_ = 0;
};

}  // namespace

std::shared_ptr<SubjectProbes> load_trap_probes(const Probes& probes) {
    if (probes.wanted().traps == 0) throw Error("turned off by --no-traps");
    return std::make_shared<TrapProbes>(probes);
}

}  // namespace systoll
