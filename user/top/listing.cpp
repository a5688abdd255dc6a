#include "top/listing.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "model/containers.h"

namespace systoll {
namespace {

using enum Field::Kind;

Listing cost_listing(const Interval& interval, std::vector<Field> labels, bool of_tasks) {
    const bool estimated = interval.coverage.is_estimated();
    const std::array<std::pair<std::string_view, int>, 20> ranked{{
        {"calls", 4},
        {"calls_per_second", 0},
        {"calls_error_pct", estimated ? 0 : -1},
        {"cpu_cost_ns", 0},
        {"crossing_ns", 2},
        {"kernel_ns", 3},
        {"wait_ns", 1},
        {"runnable_ns", 9},
        {"cpu_ns", 4},
        {"measured_cpu_ns", 7},
        {"toll_pct", 0},
        {"slowdown_pct", interval.total.what_if ? 0 : -1},
        {"p50_ns", of_tasks ? 7 : 3},
        {"p99_ns", of_tasks ? 6 : 1},
        {"max_ns", estimated ? -1 : 8},
        {"errors", 5},
        {"bytes", 6},
        {"stall_ns", 12},
        {"faults", 10},
        {"switches", 11},
    }};
    Listing listing;
    listing.fields = std::move(labels);
    for (const auto& [key, rank] : ranked) {
        if (rank >= 0 && (of_tasks || !column(key).tasks_only))
            listing.fields.push_back(field_of_column(key, rank));
    }
    listing.sort = column("cpu_cost_ns").heading;
    listing.has_bar = true;
    return listing;
}

std::string name_of(const TaskRow& row) {
    return row.id.is_exited_group() ? fmt::format("{} x{}", row.comm, row.exits) : row.comm;
}

Listing list_processes(const Interval& interval, const Place& place) {
    Listing listing = cost_listing(interval, {pid_field(), command_field()}, true);
    listing.rows.reserve(interval.processes.size());
    for (const ProcessRow& process : interval.processes) {
        if (place.cgroup && process.cgroup != *place.cgroup) continue;
        Place inside = place;
        inside.process = process.id;
        listing.rows.push_back({key_of(process.id),
                                {process.id.text(), name_of(process)},
                                &process.costs,
                                {},
                                inside});
    }
    return listing;
}

Listing list_threads(const Interval& interval, const Place& place) {
    Listing listing = cost_listing(
        interval, {{"TID", "The thread's id.", kId}, {"THREAD", "The thread's name.", kName}},
        true);
    for (const ProcessRow& process : interval.processes) {
        for (const TaskRow& thread : process.threads) {
            Place inside = place;
            inside.process = process.id;
            inside.thread = thread.id;
            listing.rows.push_back({key_of(process.id) + key_of(thread.id),
                                    {thread.id.text(), name_of(thread)},
                                    &thread.costs,
                                    {},
                                    inside});
        }
    }
    return listing;
}

Listing list_cgroups(const Interval& interval, const Place& place) {
    Listing listing = cost_listing(
        interval,
        {{"PROCS", "Processes in the cgroup.", kId},
         {"CGROUP", "The container, if the cgroup's path tells, or else the path.", kPath}},
        true);
    listing.cgroups = by_cgroup(interval);
    for (const CgroupRow& row : listing.cgroups) {
        Place inside = place;
        inside.cgroup = row.path;
        std::string name = container_name(row.path);
        if (name.empty()) name = row.path.empty() ? "(unknown)" : row.path;
        listing.rows.push_back(
            {row.path, {std::to_string(row.processes), name}, &row.costs, {}, inside});
    }
    return listing;
}

Listing list_syscalls(const Interval& interval, const Place& place,
                      const std::vector<SyscallRow>& rows) {
    Listing listing = cost_listing(
        interval, {{"SYSCALL", "The call, with its ABI if that is not the 64-bit one.", kName}},
        false);
    for (const SyscallRow& row : rows) {
        Place inside = place;
        inside.call = row.call;
        listing.rows.push_back(
            {call_label(row.call), {call_label(row.call)}, &row.costs, {}, inside});
    }
    return listing;
}

Listing list_findings(const Interval& interval, const Place& place) {
    Listing listing;
    listing.fields = {
        pid_field(),
        command_field(),
        {"FINDING", "What is wrong. The selected one is explained below.", kName},
        {"COST", "The time that it takes from the process or the host.", kFigure, Unit::kTime},
        {"GAIN", "The share of the process's CPU time that the remedy would save.", kFigure,
         Unit::kPercent}};
    listing.sort = "COST";
    listing.when_empty = "Nothing stands out in this span.";
    for (const Finding& finding : interval.findings) {
        Place inside = place;
        inside.process = finding.task;
        listing.rows.push_back({key_of(finding.task).append(finding.id),
                                {finding.task.text(), finding.comm, std::string(finding.id)},
                                nullptr,
                                {finding.cost_ns, finding.gain_pct},
                                inside,
                                finding.text()});
    }
    return listing;
}

Listing list_callers(const Interval& interval, const Place& place) {
    Listing listing = cost_listing(interval, {pid_field(), command_field()}, false);
    for (const ProcessRow& process : interval.processes) {
        const auto row = std::ranges::find(process.syscalls, *place.call, &SyscallRow::call);
        if (row == process.syscalls.end()) continue;
        Place inside = place;
        inside.process = process.id;
        listing.rows.push_back(
            {key_of(process.id), {process.id.text(), name_of(process)}, &row->costs, {}, inside});
    }
    return listing;
}

}  // namespace

std::string_view tab_name(Tab tab) {
    constexpr std::array<std::string_view, kTabs> kNames{"Processes", "Syscalls",   "Cache",
                                                         "Reclaim",   "Hypervisor", "Findings"};
    return kNames.at(static_cast<std::size_t>(tab));
}

const std::vector<std::string_view>& groups_of(Tab tab) {
    static const std::array<std::vector<std::string_view>, kTabs> groups{{
        {"processes", "threads", "cgroups"},
        {"all"},
        {"files", "culprits", "victims", "cgroups"},
        {"stalls", "kswapd"},
        {"guest", "VM exits", "vCPUs"},
        {"all"},
    }};
    return groups.at(static_cast<std::size_t>(tab));
}

Field field_of_column(std::string_view key, int rank) {
    const Column& source = column(key);
    return {source.heading, source.help, kFigure, source.unit, &source, rank};
}

Field pid_field() {
    return {"PID", "The process; \"exited\" stands for the dead ones of one name.", kId};
}

Field command_field() {
    return {"COMMAND", "The name of the process.", kName};
}

std::string key_of(TaskId id) {
    return fmt::format("{}@{}/", id.id, id.start_ns);
}

const TaskRow* find_task(const Interval& interval, const Place& place) {
    const auto process = std::ranges::find(interval.processes, place.process, &TaskRow::id);
    if (process == interval.processes.end()) return nullptr;
    if (!place.thread) return &*process;
    const auto thread = std::ranges::find(process->threads, place.thread, &TaskRow::id);
    return thread != process->threads.end() ? &*thread : nullptr;
}

Listing list_rows(const Interval& interval, const Place& place) {
    if (place.process) {
        const TaskRow* task = find_task(interval, place);
        static const std::vector<SyscallRow> none;
        return list_syscalls(interval, place, task != nullptr ? task->syscalls : none);
    }
    if (place.call) return list_callers(interval, place);
    if (place.tab == Tab::kSyscalls) return list_syscalls(interval, place, interval.syscalls);
    if (place.tab == Tab::kCache) return list_cache(interval, place);
    if (place.tab == Tab::kReclaim) return list_reclaim(interval, place);
    if (place.tab == Tab::kHypervisor) return list_hypervisor(interval, place);
    if (place.tab == Tab::kFindings) return list_findings(interval, place);
    if (place.needs_threads()) return list_threads(interval, place);
    return place.group == 2 && !place.cgroup ? list_cgroups(interval, place)
                                             : list_processes(interval, place);
}

}  // namespace systoll
