// How wakers.bpf.h tells an interrupt from the task that it lands on.
#pragma once

#include <cstdint>

#include "trace/kernel_types.h"

namespace systoll {

class InterruptContext {
public:
    // Throws if this kernel gives no way.
    explicit InterruptContext(const KernelTypes& kernel);

    void tell(auto& rodata) const {
        rodata.preempt_count_offset = preempt_count_offset_;
        rodata.hardirq_mask = hardirq_mask_;
    }

private:
    std::int64_t preempt_count_offset_;
    std::uint32_t hardirq_mask_;
};

}  // namespace systoll
