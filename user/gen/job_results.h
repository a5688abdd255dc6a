// Adds up what jobs have counted.
#pragma once

#include <span>
#include <vector>

#include "gen/workload.h"

namespace systoll {

// Its counts, rates and latencies. There is a board for each process.
void add_totals(WorkloadResult& result, const std::vector<std::string>& kinds,
                std::span<const Board> boards);
// Those of each job and each group. Each job is one process.
void add_parts(WorkloadResult& result, const std::vector<JobPlan>& jobs,
               std::span<const Board> boards);

}  // namespace systoll
