#include "subjects/faults/probes.h"

#include <bit>

#include "base/units.h"
#include "subjects/faults/report.h"
#include "trace/subject_probes.h"

// The skeleton names abi.h's types, so it comes after it.
#include "faults.skel.h"

namespace systoll {
namespace {

// Empty if they can be.
std::string why_not_by_file(const Probes& probes) {
    const KernelTypes& kernel = probes.kernel_types();
    if (probes.wanted().objects == 0) return "turned off by --no-objects";
    if (!kernel.arguments_of("page_fault_user")) return "this kernel has no tracepoint on faults";
    if (!kernel.has_field("mm_struct.mm_mt"))
        return "this kernel has no mm_struct.mm_mt; use Linux 6.1 or later";
    if (!kernel.has_field("task_io_accounting.read_bytes"))
        return "this kernel was built without CONFIG_TASK_IO_ACCOUNTING";
    return {};
}

// The probe on ticks is among those on tasks.
class FaultProbes final : public ProbesOf<faults_bpf, FaultSample> {
public:
    explicit FaultProbes(const Probes& probes) : no_files_(why_not_by_file(probes)) {
        if (!no_files_.empty()) return;
        skeleton_->rodata->page_shift = std::countr_zero(host_page_bytes());
        bpf_map__set_max_entries(skeleton_->maps.file_faults, probes.tables().threads.size());
        load_beside(probes, "page fault");
    }

    [[nodiscard]] const BpfObject* object() const override {
        return no_files_.empty() ? &skeleton_ : nullptr;
    }
    void attach() override {
        if (no_files_.empty()) ProbesOf::attach();
    }
    void harvest(Sample& into) override { into.of<FaultSample>().data = {no_files_}; }

private:
    std::string no_files_;
};

}  // namespace

std::shared_ptr<SubjectProbes> load_fault_probes(const Probes& probes) {
    if (probes.wanted().io == 0) throw Error("turned off by --no-io");
    return std::make_shared<FaultProbes>(probes);
}

}  // namespace systoll
