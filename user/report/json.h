// Reports for programs: one object on one line. docs/json.md describes the keys.
#pragma once

#include <string>
#include <vector>

#include "model/host.h"
#include "model/interval.h"
#include "model/workload.h"

namespace systoll {

std::string interval_json(const Interval& interval);
std::string workload_json(const WorkloadRun& run);
std::string sweep_json(const Sweep& sweep);
std::string calibration_json(const Host& host, const HostCosts& costs);
std::string checks_json(const std::vector<Check>& checks);

}  // namespace systoll
