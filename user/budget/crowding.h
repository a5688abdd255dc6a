// The probes cost a real program more than they cost the calibrating loop, since they crowd it out
// of the CPU's caches and predictors. A lead-in and its window are two doses of probe, so the
// difference between the two shows how much more.
#pragma once

#include <span>

namespace systoll {

// One lead-in, or one window. The times go by the calibration.
struct ProbeLoad {
    double calls = 0;
    double cpu_ns = 0;  // without the probes
    double probe_ns = 0;
    double seen = 0;  // the calls, before they were weighted
};

// What the probes cost beyond their calibration, as a share of it.
struct Crowding {
    double share = 0;
    double error = 0;  // at 95% confidence
};

Crowding crowding_of(std::span<const ProbeLoad> lead_ins, std::span<const ProbeLoad> windows);

}  // namespace systoll
