// The tables whose rows have Costs. The live view makes them of any rows that it drills down to.
#pragma once

#include "core/interval.h"
#include "core/table.h"

namespace systoll {

// The first figure of a task.
constexpr std::string_view kActiveHeading = "ACTIVE";

// In JSON: the container, pod and unit of the ProcessRow that `process_of` points to.
template <typename Row, typename Read>
void add_cgroup_labels(Layout<Row>& layout, Read process_of) {
    for (const auto& [key, label] : {std::pair("container", &CgroupLabels::container),
                                     std::pair("container_id", &CgroupLabels::container_id),
                                     std::pair("pod", &CgroupLabels::pod),
                                     std::pair("pod_namespace", &CgroupLabels::pod_namespace),
                                     std::pair("unit", &CgroupLabels::unit)}) {
        layout.add(Field::json(key), [process_of, member = label](const Row& row) {
            return unless_empty((*std::invoke(process_of, row)->labels).*member);
        });
    }
}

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
// By trouble and then by active time, unless the user chose an order.
std::vector<const ProgramRow*> programs_for_people(const Interval& interval);
// All but those that a healthy program meets all the time, such as EAGAIN.
std::uint64_t unusual_errors(const Costs& costs);
// The commonest first, as "3,000 ENOENT, 2 EACCES".
std::string errno_summary(const Costs& costs);

}  // namespace systoll
