// The tables whose rows have Costs. The live view makes them of any rows that it drills down to.
#pragma once

#include "core/interval.h"
#include "core/table.h"

namespace systoll {

Layout<SyscallRow> syscall_layout(const Interval& interval);
Layout<ProgramRow> program_layout(const Interval& interval);
Layout<ProcessRow> process_layout(const Interval& interval);
Layout<TaskRow> thread_layout(const Interval& interval);
Layout<CgroupRow> cgroup_layout(const Interval& interval);

// One program's part in one syscall.
struct CallerCosts {
    const ProgramRow* program;
    const Costs* costs;
};
Layout<CallerCosts> caller_layout(const Interval& interval);

// Those of every process, in the order of the processes.
std::vector<const TaskRow*> threads_of(const Interval& interval);
// The commonest first, as "3,000 ENOENT, 2 EACCES".
std::string errno_summary(const Costs& costs);

}  // namespace systoll
