#include "subjects/rings/probes.h"

#include "subjects/rings/opcodes.h"
#include "subjects/rings/report.h"
#include "trace/subject_probes.h"

// The skeletons name abi.h's types, so they come after it.
#include "rings.skel.h"
#include "rings_by_cast.skel.h"

namespace systoll {
namespace {

// Either of the two builds that peek.bpf.h explains.
template <typename Generated>
class RingProbes final : public ProbesOf<Generated, RingSample> {
    using ProbesOf<Generated, RingSample>::skeleton_;

public:
    explicit RingProbes(const Probes& probes) {
        const KernelTypes& kernel = probes.kernel_types();
        const int arguments = kernel.arguments_of("io_uring_complete").value_or(0);
        if (arguments == 0) throw Error("this kernel has no io_uring");
        if ((arguments != 3 && arguments != 7) || kernel.arguments_of("io_uring_task_add") != 2)
            throw Error("this kernel's io_uring tracepoints have an unknown form",
                        "use Linux 6.0 or later");
        kernel.require({"io_kiocb.cqe", "io_kiocb.file"}, "6.0");
        skeleton_->rodata->passes_completion = arguments == 3 ? 1 : 0;
        for (std::uint32_t opcode = 0; opcode < RING_OPCODES; opcode++)
            skeleton_->rodata->opcode_traits[opcode] = opcode_traits(opcode);
        for (bpf_program* program :
             {skeleton_->progs.io_uring_submit_req, skeleton_->progs.io_uring_submit_sqe})
            bpf_program__set_autoload(program,
                                      kernel.arguments_of(bpf_program__name(program)).has_value());
        this->load_beside(probes, "io_uring");
    }
};

}  // namespace

std::shared_ptr<SubjectProbes> load_ring_probes(const Probes& probes) {
    if (probes.wanted().io == 0) throw Error("turned off by --no-io");
    if (probes.kernel_types().has_function("bpf_rdonly_cast"))
        return std::make_shared<RingProbes<rings_by_cast_bpf>>(probes);
    return std::make_shared<RingProbes<rings_bpf>>(probes);
}

}  // namespace systoll
