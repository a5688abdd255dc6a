// Looks at the host, and times it.
#pragma once

#include <vector>

#include "model/host.h"

namespace systoll {

Host describe_host();
// Empty if it is not known.
std::string clocksource();
// What this kernel runs on: "none", "kvm", "xen-pv" and so on.
std::optional<std::string> hypervisor();
// Whether it is known to run on virtualisation hardware, where some instructions exit.
bool is_hardware_guest();

// Takes about a second. What needs BPF is left out, with the reason, where BPF is not to be had.
HostCosts measure_host();

// Adds the costs of a minor fault, a context switch and a forced exit.
void measure_traps(HostCosts& costs);

// The requirements, a trial of the probes, and what affects the figures.
std::vector<Check> examine_host();

}  // namespace systoll
