#include "history/thinning.h"

#include <algorithm>

#include "account/account.h"
#include "core/exited.h"
#include "core/subject.h"
#include "core/uses.h"

namespace systoll {
namespace {

struct Kept {
    std::size_t dead;
    std::size_t processes;
    std::size_t files;
    // Of each kind of use, a process keeps that many by time and as many by calls.
    std::size_t uses;
    std::size_t heavy_processes;
    std::size_t uses_if_heavy;
    bool threads;  // their rows, and their calls in flight
    bool cgroups;  // a row for each one's light processes
};

constexpr std::array<Kept, kThinningDegrees> kDegrees{{
    {32, 512, 64, 2, 32, 16, true, true},
    {8, 128, 16, 1, 8, 4, false, true},
    {4, 32, 4, 0, 4, 2, false, true},
    {2, 8, 1, 0, 2, 2, false, false},
    {0, 0, 0, 0, 0, 0, false, false},
}};

// The heaviest first.
std::vector<TaskId> by_active_time(const Sample& sample) {
    std::vector<std::pair<double, TaskId>> weighed;
    for (const auto& [id, process] : sample.processes) {
        if (!id.is_overflow())
            weighed.emplace_back(
                real(process.usage[USAGE_CPU_NS]) + Account(process).ns_in(Branch::kHeldUp), id);
    }
    std::ranges::sort(weighed, std::greater{});
    std::vector<TaskId> ids(weighed.size());
    std::ranges::transform(weighed, ids.begin(), [](const auto& each) { return each.second; });
    return ids;
}

void fold_into_others(Sample& sample, TaskId id, bool by_cgroup) {
    const TaskId others = TaskId::others(by_cgroup ? sample.processes.at(id).cgroup : "");
    if (id == others) return;
    ProcessSample light = std::move(sample.processes.extract(id).mapped());
    if (!by_cgroup) {
        light.cgroup.clear();
        light.names = {};
    }
    light.comm = "(other)";
    light.script.clear();
    light.threads.clear();
    light.exited = false;
    light.end_waits();
    append(sample.processes[others], light);
}

using Folded = std::array<std::uint64_t, ROW_KINDS>;

void thin_uses(ProcessSample& process, std::size_t kept, Folded& most_folded) {
    if (process.uses.size() <= 2 * kept) return;
    std::map<row_kind, std::vector<Uses::iterator>> kinds;
    for (auto use = process.uses.begin(); use != process.uses.end(); ++use)
        kinds[kind_of(use->first.second)].push_back(use);
    for (auto& [kind, uses] : kinds) {
        if (uses.size() <= 2 * kept) continue;
        const std::span all(uses);
        std::ranges::sort(all, std::greater{}, [](Uses::iterator use) {
            return use->second.sums[USE_SPENT_NS] + use->second.sums[USE_WAIT_NS];
        });
        std::ranges::sort(all.subspan(kept), std::greater{},
                          [](Uses::iterator use) { return use->second.sums[USE_COUNT]; });
        for (const Uses::iterator light : all.subspan(2 * kept)) {
            most_folded.at(kind) = std::max(most_folded.at(kind), light->second.sums[USE_COUNT]);
            add_use(process, light->first.second, nullptr, light->second.sums);
            process.uses.erase(light);
        }
    }
}

}  // namespace

void thin(Sample& sample, std::size_t degree) {
    const Kept& kept = kDegrees.at(degree);
    if (!kept.threads) {
        sample.end_flights();
        for (auto& [id, process] : sample.processes) process.threads.clear();
    }
    fold_exited(sample, kept.dead);
    std::vector<TaskId> order = by_active_time(sample);
    if (order.size() > kept.processes) {
        for (const TaskId light : std::span(order).subspan(kept.processes))
            fold_into_others(sample, light, kept.cgroups);
        order = by_active_time(sample);
    }
    if (sample.processes.contains(TaskId{})) order.emplace_back();  // the overflow has uses too
    Folded most_folded{};
    for (std::size_t rank = 0; rank < order.size(); rank++)
        thin_uses(sample.processes.at(order[rank]),
                  rank < kept.heavy_processes ? kept.uses_if_heavy : kept.uses, most_folded);
    std::ranges::transform(sample.most_folded, most_folded, sample.most_folded.begin(),
                           std::plus{});
    for (const Subject* subject : subjects()) subject->thin(sample, kept.files);
}

}  // namespace systoll
