// What a workload measured, for people and for programs.
#pragma once

#include <string>

#include "core/workload.h"
#include "render/text.h"

namespace systoll {

std::string workload_text(const WorkloadRun& run, const TextLayout& layout);
std::string sweep_text(const Sweep& sweep, std::size_t width);
std::string workload_json(const WorkloadRun& run);
std::string sweep_json(const Sweep& sweep);

}  // namespace systoll
