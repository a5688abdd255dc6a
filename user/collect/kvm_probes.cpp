#include <unistd.h>

#include "collect/subjects.h"
#include "collect/tracefs.h"

// The skeleton names abi.h's types, so it comes after it.
#include "kvm.skel.h"

namespace systoll {
namespace {

constexpr const char* kExit = "kvm/kvm_exit";

class KvmProbes final : public SubjectProbes {
public:
    explicit KvmProbes(const Probes& probes) {
        const auto& programs = skeleton_->progs;
        kvm_fields& fields = skeleton_->rodata->fields;
        fields.exit_reason = tracefs_.offset_of(kExit, "exit_reason");
        fields.exit_isa = tracefs_.offset_of(kExit, "isa");
        fields.exit_vcpu = tracefs_.offset_of(kExit, "vcpu_id");
        hooks_ = {{programs.on_entry, "kvm/kvm_entry"}, {programs.on_exit, kExit}};
        add_hypercalls(programs.on_hypercall, "kvm/kvm_hypercall", "nr", fields.kvm_number);
        add_hypercalls(programs.on_hyperv_hypercall, "kvm/kvm_hv_hypercall", "code",
                       fields.hyperv_code);
        add_hypercalls(programs.on_xen_hypercall, "kvm/kvm_xen_hypercall", "nr", fields.xen_number);
        skeleton_->rodata->settings = probes.wanted();
        skeleton_.share_maps_of(probes.shared_maps());
        skeleton_.load("KVM", probes.kernel_types());
    }

    [[nodiscard]] const BpfObject& object() const override { return skeleton_; }

    void start() override {
        for (const auto& [program, event] : hooks_)
            links_.push_back(tracefs_.attach(program, event));
    }

    void stop() override { links_.clear(); }
    void harvest(Sample& into, const cpu_counters& /*counters*/) override {
        into.kvm.data.emplace();
    }

private:
    void add_hypercalls(bpf_program* program, const char* event, const char* field, __u32& offset) {
        if (!tracefs_.has(event)) return;
        offset = tracefs_.offset_of(event, field);
        hooks_.emplace_back(program, event);
    }

    Tracefs tracefs_;
    Skeleton<kvm_bpf> skeleton_;
    std::vector<std::pair<bpf_program*, const char*>> hooks_;
    std::vector<Link> links_;
};

}  // namespace

std::unique_ptr<SubjectProbes> load_kvm_probes(const Probes& probes) {
    // They are listed there whether they are modules or built in.
    if (access("/sys/module/kvm_intel", F_OK) != 0 && access("/sys/module/kvm_amd", F_OK) != 0) {
        throw Error("neither kvm_intel nor kvm_amd is loaded");
    }
    return std::make_unique<KvmProbes>(probes);
}

}  // namespace systoll
