// Looks at the host, and times it.
#pragma once

#include <vector>

#include "model/host.h"

namespace systoll {

Host describe_host();

// Takes about a second. What needs BPF is left out, with the reason, where BPF is not to be had.
HostCosts measure_host();

// The requirements, a trial of the probes, and what affects the figures.
std::vector<Check> examine_host();

}  // namespace systoll
