#include "subjects/time/probes.h"

#include "trace/interrupt_context.h"
#include "trace/subject_probes.h"

// The skeletons name abi.h's types, so they come after it.
#include "switches.skel.h"
#include "switches_by_cast.skel.h"

namespace systoll {
namespace {

// Either of the two builds that peek.bpf.h explains.
template <typename Generated>
class SwitchProbes final : public ProbesOf<Generated, InRows> {
public:
    explicit SwitchProbes(const Probes& probes) : budget_(probes.tables().ctl->budget) {
        InterruptContext(probes.kernel_types()).tell(*this->skeleton_->rodata);
        this->load_beside(probes, "context-switch");
        // Ahead of the probes that the syscall ones bring. Taking the first of two probes off a
        // tracepoint waits out a grace period, and those are the ones that come and go.
        ProbesOf<Generated, InRows>::attach();
    }

    void attach() override {
        if (this->links_.empty()) ProbesOf<Generated, InRows>::attach();
    }

    void begin() override { store(budget_.has_switch_probes, 1); }
    void harvest(Sample& /*into*/) override {}
    // The next switch or census counts what a skipped run did not.
    [[nodiscard]] std::uint64_t skipped_runs() const override { return 0; }

private:
    budget& budget_;
};

}  // namespace

std::shared_ptr<SubjectProbes> load_switch_probes(const Probes& probes) {
    if (probes.wanted().budgeted == 0 || probes.wanted().waits == 0) return {};
    const KernelTypes& kernel = probes.kernel_types();
    kernel.require({"sched_entity.cfs_rq", "sched_info.last_queued"}, "5.15");
    if (kernel.has_function("bpf_rdonly_cast"))
        return std::make_shared<SwitchProbes<switches_by_cast_bpf>>(probes);
    return std::make_shared<SwitchProbes<switches_bpf>>(probes);
}

}  // namespace systoll
