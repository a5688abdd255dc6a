#include "core/exited.h"

#include <algorithm>
#include <iterator>

namespace systoll {
namespace {

// Past the first of these a new name is "(other)", and past the second a new cgroup is unknown.
constexpr std::ptrdiff_t kMostNames = 1024;
constexpr std::ptrdiff_t kMostGroups = 2048;

// A row with nothing but pages is that of a file's owner, which is usually long dead.
bool is_dead(const Activity& activity) {
    if (activity.exited) return true;
    return activity.usage[USAGE_CPU_NS] == 0 && activity.in_flight.empty() &&
           std::ranges::all_of(activity.rows,
                               [](const auto& row) { return kind_of(row.first) == ROW_PAGES; });
}

bool is_dead(const ProcessSample& process) {
    // A process's uses can arrive before its other counts.
    return process.left || process.exited ||
           (process.uses.empty() && is_dead(static_cast<const Activity&>(process)));
}

TaskId group_of(const Activity& thread) {
    return TaskId::exited(thread.comm);
}

TaskId group_of(const ProcessSample& process) {
    return process.exited_id();
}

template <typename Task>
TaskId fold(std::map<TaskId, Task>& tasks, TaskId id) {
    Task task = std::move(tasks.extract(id).mapped());
    // The rows for groups sort before every pid.
    const auto has_no_room = [&](std::ptrdiff_t limit) {
        return !tasks.contains(group_of(task)) &&
               std::distance(tasks.begin(), tasks.lower_bound({1, 0})) >= limit;
    };
    const bool loses_name = has_no_room(kMostNames);
    if (loses_name) task.comm = "(other)";
    if constexpr (std::is_same_v<Task, ProcessSample>) {
        if (loses_name) task.script.clear();
        if (has_no_room(kMostGroups)) {
            task.cgroup.clear();
            task.names = {};
        }
    }
    task.exited = true;
    if constexpr (std::is_same_v<Task, ProcessSample>) task.end_waits();
    task.end_flights();
    append(tasks[group_of(task)], task);
    return group_of(task);
}

// Returns whether more than `limit` were dead, and so whether any were folded.
template <typename Task>
bool fold_lightest(std::map<TaskId, Task>& tasks, std::size_t limit, std::size_t most_kept) {
    if (tasks.size() <= limit) return false;
    std::vector<std::pair<std::uint64_t, TaskId>> dead;
    for (const auto& [id, task] : tasks) {
        if (id.id != 0 && is_dead(task)) dead.emplace_back(task.usage[USAGE_CPU_NS], id);
    }
    if (dead.size() <= limit) return false;
    const auto kept = dead.begin() + static_cast<std::ptrdiff_t>(most_kept);
    std::ranges::nth_element(dead, kept, std::greater{});
    std::for_each(kept, dead.end(), [&](const auto& light) { fold(tasks, light.second); });
    return true;
}

}  // namespace

void fold_exited(Sample& sample, std::size_t kept) {
    const bool folded = fold_lightest(sample.processes, 2 * kept, kept);
    for (auto& [id, process] : sample.processes) {
        // A name's row takes in hundreds of threads at once, which could leave it just under the
        // limit, and so twice as large, until the next fold.
        const bool took_in = folded && id.is_exited_group();
        fold_lightest(process.threads, took_in ? kept : 2 * kept, kept);
    }
}

TaskId fold_process(Sample& sample, TaskId id) {
    return fold(sample.processes, id);
}

}  // namespace systoll
