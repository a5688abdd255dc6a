// States what is wrong. Each subject has its own rules; docs/findings.md lists them.
#pragma once

#include <functional>
#include <vector>

#include "core/interval.h"

namespace systoll {

// Fills in the findings, and each program's trouble. diagnose/diagnose.cpp defines it.
void diagnose(Interval& interval);

// For the rules.
using Findings = std::vector<Finding>;
Finding& add_finding(Findings& findings, std::string_view id, const ProgramRow& program,
                     double cost_ns);
// Tries a rule on each program whose CPU time is known. One process at fault can hide among many
// that are not, so it is then tried on each of them too, for what it did not find in the whole.
void examine_programs(const Interval& interval, Findings& findings,
                      const std::function<void(const ProgramRow&, Findings&)>& rule);

}  // namespace systoll
