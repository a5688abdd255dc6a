// What this host is.
#pragma once

#include "core/host.h"

namespace systoll {

Host describe_host();
// Empty if it is not known.
std::string clocksource();
// What this kernel runs on: "none", "kvm", "xen-pv" and so on.
std::optional<std::string> hypervisor();
// Whether it is known to run on virtualisation hardware, where some instructions exit.
bool is_hardware_guest();
// What a hypervisor has taken from all CPUs since boot.
std::optional<std::uint64_t> read_steal_ns();

}  // namespace systoll
