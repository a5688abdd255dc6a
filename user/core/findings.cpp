#include "core/findings.h"

#include <fmt/core.h>

#include "base/text.h"
#include "base/units.h"

namespace systoll {

std::string Finding::text() const {
    std::vector<std::string> gains;
    if (gain) {
        gains.push_back(fmt::format("{:.0f} to {:.0f}% of its {} time", gain->low_pct,
                                    gain->high_pct, gain->is_of_wall ? "wall" : "CPU"));
    } else if (gain_pct) {
        gains.push_back(fmt::format("about {:.0f}% of its CPU time or more", *gain_pct));
    } else if (gain_ns > 0) {
        gains.push_back("up to " + time_text(gain_ns));
    }
    if (request_gain_ns)
        gains.push_back("up to " + time_text(request_gain_ns) + " of each request");
    if (tail_gain_ns) gains.push_back(time_text(tail_gain_ns) + " of the slowest requests");
    // A gain that is only a time may include some that is not the program's own.
    const bool has_share =
        share_pct && !tail_gain_ns && id != "hung" && (gain || gain_pct || !gain_ns);
    return fmt::format(
        "{} {}{}.{} {}.{}", program.text(), evidence, is_estimated ? " (estimated)" : "",
        has_share ? " That is " + percent_text(share_pct) + " of its active time." : "", remedy,
        gains.empty() ? "" : " Expected gain: " + join(gains, "; ") + '.');
}

}  // namespace systoll
