#include "budget/crowding.h"

#include <cmath>
#include <numbers>
#include <vector>

#include "base/quantile.h"
#include "core/tally.h"

namespace systoll {
namespace {

// With nothing to go by, the probes may cost three times what they were calibrated at. They do in a
// large program that calls seldom, such as Postgres, where they always run from cold caches.
constexpr double kPriorError = 2;
constexpr std::size_t kFewestPairs = 3;

}  // namespace

Crowding crowding_of(std::span<const ProbeLoad> lead_ins, std::span<const ProbeLoad> windows) {
    std::vector<double> shares;
    for (std::size_t i = 0; i < windows.size(); i++) {
        const ProbeLoad& light = lead_ins[i];
        const ProbeLoad& full = windows[i];
        if (light.seen < kFewCalls || full.seen < kFewCalls) continue;
        const double more_probe_ns = full.probe_ns / full.calls - light.probe_ns / light.calls;
        if (more_probe_ns > 0)
            shares.push_back((full.cpu_ns / full.calls - light.cpu_ns / light.calls) /
                             more_probe_ns);
    }
    if (shares.size() < kFewestPairs) return {0, kPriorError};
    // Medians, because a program may change what it does between the two.
    const double middle = median(shares);
    for (double& share : shares) share = std::abs(share - middle);
    const double deviation = 1.4826 * median(shares);
    const double error =
        2 * deviation * std::sqrt(std::numbers::pi / 2 / static_cast<double>(shares.size()));
    const double trust = kPriorError * kPriorError / (kPriorError * kPriorError + error * error);
    // That the excess grows in step with the dose is itself only an assumption.
    return {trust * middle, std::hypot(std::sqrt(trust) * error, trust * middle / 2)};
}

}  // namespace systoll
