// Reports for people.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "model/host.h"
#include "model/interval.h"
#include "model/workload.h"

namespace systoll {

struct TextLayout {
    std::size_t width = 80;
    std::size_t top = 15;  // rows in each table; 0 for all
};

// These are not wrapped.
std::string counters_text(const PerfCounts& counters);
std::string interval_headline(const Interval& interval);
std::vector<std::string> interval_footer(const Interval& interval);

std::string interval_text(const Interval& interval, const TextLayout& layout);
std::string workload_text(const WorkloadRun& run, const TextLayout& layout);
std::string sweep_text(const Sweep& sweep, std::size_t width);
std::string calibration_text(const Host& host, const HostCosts& costs, std::size_t width);
std::string checks_text(const std::vector<Check>& checks, std::size_t width);

}  // namespace systoll
