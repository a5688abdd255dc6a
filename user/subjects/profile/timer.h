// The timer that samples each CPU.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "trace/bpf_object.h"

namespace systoll {

// What one of its interrupts takes from the running task. Absent if the kernel refuses such timers.
std::optional<std::uint64_t> measure_timer_interrupt_ns();
// On each CPU that is online.
std::vector<Link> attach_to_timers(const bpf_program* program, std::uint64_t period_ns);

}  // namespace systoll
