// Groups processes into programs.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "core/interval.h"

namespace systoll {

// The programs point into `processes`.
std::vector<ProgramRow> group_into_programs(
    std::span<const ProcessRow> processes,
    const std::function<void(std::vector<SyscallRow>&)>& sort);
// One process, as if it were all of its program.
ProgramRow program_of_one(const ProcessRow& process, std::string name);
// As "python3 app.py".
std::string process_name(const ProcessRow& process);

}  // namespace systoll
