#include "subjects/waits/probes.h"

#include "subjects/waits/report.h"
#include "trace/subject_probes.h"

// The skeletons name abi.h's types, so they come after it.
#include "waits.skel.h"
#include "waits_by_cast.skel.h"

namespace systoll {
namespace {

std::int64_t preempt_count_offset([[maybe_unused]] const KernelTypes& kernel) {
#ifdef __x86_64__
    const auto run_queue = kernel.per_cpu_offset("runqueues");
    auto count = kernel.per_cpu_offset("__preempt_count");
    // From 6.2 to 6.14 it follows the running task's address in a struct.
    if (const auto hot = count ? std::nullopt : kernel.per_cpu_offset("pcpu_hot"))
        count = *hot + sizeof(void*);
    if (!run_queue || !count || !kernel.has_field("sched_entity.cfs_rq"))
        throw Error("this kernel gives no way to tell an interrupt from the task that it lands on",
                    "use one with CONFIG_FAIR_GROUP_SCHED, and per-CPU variables in its BTF");
    return *count - *run_queue;
#else
    return 0;
#endif
}

// Either of the two builds that peek.bpf.h explains.
template <typename Generated>
class WaitProbes final : public ProbesOf<Generated, WaitSample> {
    using ProbesOf<Generated, WaitSample>::skeleton_;
    using SubjectProbes::links_;

public:
    explicit WaitProbes(const Probes& probes) {
        const KernelTypes& kernel = probes.kernel_types();
        skeleton_->rodata->preempt_count_offset = preempt_count_offset(kernel);
        // The kernels that count how often interrupts are disabled do so in the third byte.
        skeleton_->rodata->hardirq_mask =
            kernel.per_cpu_offset("local_interrupt_disable_state") ? 0x7f000000 : 0x00ff0000;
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
