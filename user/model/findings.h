// States what is wrong. docs/diagnosis.md lists the rules and their thresholds.
#pragma once

#include <vector>

#include "model/interval.h"

namespace systoll {

// The dearest first.
std::vector<Finding> diagnose(const Interval& interval);

// For the files that hold the rules.
Finding finding_about(std::string_view id, const ProcessRow& process, double cost_ns);
void find_in_syscalls(const Interval& interval, const ProcessRow& process,
                      std::vector<Finding>& findings);
void find_in_memory(const Interval& interval, const ProcessRow& process,
                    std::vector<Finding>& findings);
void find_in_hypervisor(const Interval& interval, std::vector<Finding>& findings);

}  // namespace systoll
