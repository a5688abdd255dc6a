// Reports for programs: one object on one line. docs/json.md describes the keys.
#pragma once

#include <string>
#include <vector>

#include "model/host.h"
#include "model/interval.h"
#include "model/workload.h"

namespace systoll {

std::string interval_json(const Interval& interval);
// `traced` may be null.
std::string workload_json(const WorkloadResult& workload, const Interval* traced);
std::string calibration_json(const Host& host, const HostCosts& costs);
std::string checks_json(const std::vector<Check>& checks);

}  // namespace systoll
