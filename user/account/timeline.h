// A recording or a history over time, in a bounded number of steps.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/time_range.h"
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
        // All threads' time: on a CPU, in calls among that, and off it.
        double cpu_ns = 0;
        double in_calls_ns = 0;
        AccountSums account = {};
        std::map<std::string, Tally> requests = {};  // their times, by program
    };

    Timeline() = default;
    // For a history, whose times are the clock's and whose Samples differ in length.
    explicit Timeline(UnixRange range);

    void add(const Sample& sample, std::uint64_t end_ns, const CallFilter& filter);
    [[nodiscard]] const std::vector<Step>& steps() const { return steps_; }
    [[nodiscard]] bool is_by_clock() const { return step_ns_ > 0; }

private:
    [[nodiscard]] bool joins_last(const Step& step) const;

    std::vector<Step> steps_;
    std::uint64_t samples_per_step_ = 1;
    std::uint64_t step_ns_ = 0;
};

}  // namespace systoll
