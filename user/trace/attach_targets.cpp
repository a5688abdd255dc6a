#include "trace/attach_targets.h"

#include <absl/cleanup/cleanup.h>
#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include <mutex>

#include "base/text.h"

namespace systoll {
namespace {

thread_local const KernelTypes* loading_types = nullptr;

// libbpf reads no BTF for a program that it takes to be for another program.
constexpr int kSomeProgram = INT_MAX;

int set_target(bpf_program* program, bpf_prog_load_opts* options, long flags) {
    const std::string name(last_part(bpf_program__section_name(program)));
    const bpf_attach_type type = bpf_program__expected_attach_type(program);
    const int id = loading_types == nullptr ? libbpf_find_vmlinux_btf_id(name.c_str(), type)
                   : type == BPF_TRACE_ITER ? loading_types->id_of_function("bpf_iter_" + name)
                                            : loading_types->id_of_tracepoint(name);
    options->attach_prog_fd = 0;
    options->attach_btf_id = id;
    options->prog_flags |= flags;
    return std::min(0, id);
}

int attach_to_target(const bpf_program* program, long /*flags*/, bpf_link** link) {
    *link = bpf_program__expected_attach_type(program) == BPF_TRACE_ITER
                ? bpf_program__attach_iter(program, nullptr)
                : bpf_program__attach_trace(program);
    return *link != nullptr ? 0 : -errno;
}

}  // namespace

void take_over_attach_targets() {
    static std::once_flag once;
    std::call_once(once, [] {
        for (const auto& [section, type, flags] : {std::tuple("tp_btf+", BPF_TRACE_RAW_TP, 0U),
                                                   {"iter+", BPF_TRACE_ITER, 0U},
                                                   {"iter.s+", BPF_TRACE_ITER, BPF_F_SLEEPABLE}}) {
            const libbpf_prog_handler_opts handler{sizeof(handler), flags, nullptr, set_target,
                                                   attach_to_target};
            libbpf_register_prog_handler(section, BPF_PROG_TYPE_TRACING, type, &handler);
        }
    });
}

int load_with_targets(bpf_object& object, const KernelTypes& kernel,
                      absl::FunctionRef<int()> load) {
    bpf_program* program = nullptr;
    bpf_object__for_each_program(program, &object) {
        if (bpf_program__type(program) == BPF_PROG_TYPE_TRACING)
            bpf_program__set_attach_target(program, kSomeProgram, nullptr);
    }
    loading_types = &kernel;
    const absl::Cleanup forget = [] { loading_types = nullptr; };
    return load();
}

}  // namespace systoll
