#include "core/programs.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "base/text.h"
#include "base/units.h"

namespace systoll {
namespace {

std::string key_of(const ProcessRow& process) {
    return process.comm + '\0' + process.script + '\0' + process.cgroup;
}

std::uint64_t processes_in(const ProcessRow& process) {
    return process.id.is_exited_group() ? std::max<std::uint64_t>(1, process.exits) : 1;
}

ProcessRow add_up(std::span<const ProcessRow* const> members) {
    ProcessRow sum;
    static_cast<TaskRow&>(sum) = *members[0];
    sum.script = members[0]->script;
    sum.cgroup = members[0]->cgroup;
    sum.labels = members[0]->labels;
    sum.seccomp = members[0]->seccomp;
    for (const ProcessRow* member : members.subspan(1)) {
        if (sum.id.id == 0) sum.id = member->id;
        sum.costs.add(member->costs);
        sum.costs.add_usage(member->costs);
        sum.seccomp |= member->seccomp;
        sum.exited &= member->exited;
        for (const SyscallRow& row : member->syscalls) {
            const auto known = std::ranges::find(sum.syscalls, row.call, &SyscallRow::call);
            if (known == sum.syscalls.end()) {
                sum.syscalls.push_back(row);
            } else {
                known->costs.add(row.costs);
            }
        }
    }
    return sum;
}

// Calls `rename` on each program that has a namesake from which `part` tells it apart.
template <typename Rename>
void tell_apart(std::vector<ProgramRow>& programs, std::string ProcessRow::* part,
                const Rename& rename) {
    if (std::ranges::all_of(programs, [&](const ProgramRow& each) {
            return each.sum->*part == programs[0].sum->*part;
        }))
        return;
    struct Namesakes {
        const std::string* first;
        bool differ = false;
    };
    std::unordered_map<std::string, Namesakes> by_name;
    for (const ProgramRow& program : programs) {
        Namesakes& found =
            by_name.try_emplace(program.name, Namesakes{&(program.sum->*part)}).first->second;
        found.differ |= *found.first != program.sum->*part;
    }
    for (ProgramRow& program : programs) {
        if (by_name.at(program.name).differ) rename(program);
    }
}

// Unless they are all in the same one.
void name_containers(std::vector<ProgramRow>& programs) {
    const auto container_of = [](const ProgramRow& row) {
        return row.sum->labels->container_text();
    };
    if (std::ranges::adjacent_find(programs, std::not_equal_to{}, container_of) == programs.end())
        return;
    for (ProgramRow& program : programs) {
        const std::string container = container_of(program);
        if (!container.empty()) program.name += " in " + container;
    }
}

}  // namespace

bool ProgramRow::includes(TaskId id, const std::string& comm) const {
    return std::ranges::any_of(members, [&](const ProcessRow* member) {
        return member->id == id || (member->id.is_exited_group() && member->comm == comm);
    });
}

std::string ProgramRow::key() const {
    return key_of(*sum);
}

std::string ProgramRow::text() const {
    return fmt::format("{} ({})", name,
                       processes > 1 ? plural(processes, "process", "processes") : sum->id.text());
}

std::string process_name(const ProcessRow& process) {
    return process.script.empty() ? process.comm
                                  : process.comm + ' ' + std::string(last_part(process.script));
}

ProgramRow program_of_one(const ProcessRow& process, std::string name) {
    return {std::move(name), &process, {&process}, processes_in(process)};
}

std::vector<ProgramRow> group_into_programs(
    std::span<const ProcessRow> processes,
    const std::function<void(std::vector<SyscallRow>&)>& sort) {
    std::vector<ProgramRow> programs;
    std::unordered_map<std::string, std::size_t> places(processes.size());
    for (const ProcessRow& process : processes) {
        const auto [place, is_new] = places.try_emplace(key_of(process), programs.size());
        if (is_new) {
            programs.push_back(program_of_one(process, process_name(process)));
        } else {
            programs[place->second].members.push_back(&process);
            programs[place->second].processes += processes_in(process);
        }
    }
    for (ProgramRow& program : programs) {
        if (program.members.size() == 1) continue;
        ProcessRow sum = add_up({program.members.data(), program.members.size()});
        sort(sum.syscalls);
        program.kept_sum = std::make_shared<const ProcessRow>(std::move(sum));
        program.sum = program.kept_sum.get();
    }
    tell_apart(programs, &ProcessRow::script, [](ProgramRow& program) {
        program.name = program.sum->comm + ' ' + program.sum->script;
    });
    name_containers(programs);
    tell_apart(programs, &ProcessRow::cgroup, [](ProgramRow& program) {
        const CgroupLabels& labels = *program.sum->labels;
        // A container that was made anew has the same name.
        const std::string place = labels.container_id.empty()
                                      ? std::string(last_part(program.sum->cgroup))
                                      : labels.container_id.substr(0, 12);
        if (!place.empty()) program.name += (labels.container.empty() ? " in " : " ") + place;
    });
    return programs;
}

}  // namespace systoll
