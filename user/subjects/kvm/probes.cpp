#include "subjects/kvm/probes.h"

#include <unistd.h>

#include "subjects/kvm/report.h"
#include "trace/subject_probes.h"
#include "trace/tracefs.h"

// The skeleton names abi.h's types, so it comes after it.
#include "kvm.skel.h"

namespace systoll {
namespace {

constexpr const char* kExit = "kvm/kvm_exit";

class KvmProbes final : public ProbesOf<kvm_bpf, KvmSample> {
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
        load_beside(probes, "KVM");
    }

    void attach() override {
        for (const auto& [program, event] : hooks_)
            links_.push_back(tracefs_.attach(program, event));
    }

private:
    void add_hypercalls(bpf_program* program, const char* event, const char* field, __u32& offset) {
        if (!tracefs_.has(event)) return;
        offset = tracefs_.offset_of(event, field);
        hooks_.emplace_back(program, event);
    }

    Tracefs tracefs_;
    std::vector<std::pair<bpf_program*, const char*>> hooks_;
};

}  // namespace

std::shared_ptr<SubjectProbes> load_kvm_probes(const Probes& probes) {
    if (probes.wanted().traps == 0) throw Error("turned off by --no-traps");
    // They are listed there whether they are modules or built in.
    if (access("/sys/module/kvm_intel", F_OK) != 0 && access("/sys/module/kvm_amd", F_OK) != 0) {
        throw Error("neither kvm_intel nor kvm_amd is loaded");
    }
    return std::make_shared<KvmProbes>(probes);
}

}  // namespace systoll
