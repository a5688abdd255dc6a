#include "trace/interrupt_context.h"

#include "base/error.h"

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

}  // namespace

// The kernels that count how often interrupts are disabled do so in the third byte.
InterruptContext::InterruptContext(const KernelTypes& kernel)
    : preempt_count_offset_(preempt_count_offset(kernel)),
      hardirq_mask_(kernel.per_cpu_offset("local_interrupt_disable_state") ? 0x7f000000
                                                                           : 0x00ff0000) {}

}  // namespace systoll
