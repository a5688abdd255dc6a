#include "subjects/waits/probes.h"

#include "subjects/waits/report.h"
#include "trace/interrupt_context.h"
#include "trace/subject_probes.h"

// The skeletons name abi.h's types, so they come after it.
#include "waits.skel.h"
#include "waits_by_cast.skel.h"

namespace systoll {
namespace {

// Either of the two builds that peek.bpf.h explains.
template <typename Generated>
class WaitProbes final : public ProbesOf<Generated, WaitSample> {
    using ProbesOf<Generated, WaitSample>::skeleton_;
    using SubjectProbes::links_;

public:
    explicit WaitProbes(const Probes& probes) {
        const KernelTypes& kernel = probes.kernel_types();
        InterruptContext(kernel).tell(*skeleton_->rodata);
        sees_locks_ = kernel.arguments_of("contention_begin").has_value();  // since 5.19
        bpf_program__set_autoload(skeleton_->progs.on_contention, sees_locks_);
        bpf_program__set_autoload(skeleton_->progs.on_contention_end, sees_locks_);
        this->load_beside(probes, "wait");
    }

    void attach() override {
        if (!sees_locks_) return;
        links_.push_back(systoll::attach(skeleton_->progs.on_contention_end));
        links_.push_back(systoll::attach(skeleton_->progs.on_contention));
    }

    [[nodiscard]] std::vector<Link> attach_with_returns() const override {
        std::vector<Link> links;
        links.push_back(systoll::attach(skeleton_->progs.on_softirq_raise));
        links.push_back(systoll::attach(skeleton_->progs.on_waking));
        return links;
    }

    // The others are skipped when an interrupt lands in them, which loses no wait.
    [[nodiscard]] std::uint64_t skipped_runs() const override {
        return skipped_runs_of(skeleton_->progs.on_waking);
    }

private:
    bool sees_locks_;
};

}  // namespace

std::shared_ptr<SubjectProbes> load_wait_probes(const Probes& probes) {
    if (probes.wanted().waits == 0) throw Error("turned off by --no-waits");
    if (probes.kernel_types().has_function("bpf_rdonly_cast"))
        return std::make_shared<WaitProbes<waits_by_cast_bpf>>(probes);
    return std::make_shared<WaitProbes<waits_bpf>>(probes);
}

}  // namespace systoll
