#include "collect/bpf_object.h"
#include "collect/host.h"
#include "collect/subjects.h"

// The skeleton names abi.h's types, so it comes after it.
#include "xen.skel.h"

namespace systoll {
namespace {

class XenProbes final : public SubjectProbes {
public:
    explicit XenProbes(const Probes& probes) {
        skeleton_->rodata->settings = probes.wanted();
        skeleton_.share_maps_of(probes.shared_maps());
        skeleton_.load("Xen", probes.kernel_types());
    }

    [[nodiscard]] const BpfObject& object() const override { return skeleton_; }
    void start() override { links_ = skeleton_.attach_tracepoints(); }
    void stop() override { links_.clear(); }
    void harvest(Sample& into, const cpu_counters& /*counters*/) override {
        into.xen.data.emplace();
    }

private:
    Skeleton<xen_bpf> skeleton_;
    std::vector<Link> links_;
};

}  // namespace

std::unique_ptr<SubjectProbes> load_xen_probes(const Probes& probes) {
    // Any kernel built with Xen support has the tracepoints.
    if (hypervisor() != "xen-pv") throw Error("this is not a Xen PV guest");
    return std::make_unique<XenProbes>(probes);
}

}  // namespace systoll
