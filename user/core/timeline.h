// A recording over time, in a bounded number of steps.
#pragma once

#include <cstdint>
#include <vector>

#include "core/interval.h"

namespace systoll {

class Timeline {
public:
    struct Step {
        std::uint64_t end_ns = 0;
        std::uint64_t duration_ns = 0;
        std::uint64_t samples = 0;
        Tally calls;  // all of them together
        std::vector<Gauge> gauges;
    };

    void add(const Sample& sample, std::uint64_t end_ns, const CallFilter& filter);
    [[nodiscard]] const std::vector<Step>& steps() const { return steps_; }

private:
    std::vector<Step> steps_;
    std::uint64_t samples_per_step_ = 1;
};

}  // namespace systoll
