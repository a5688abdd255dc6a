#include "subjects/inspect/inspection.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "base/text.h"

namespace systoll {
namespace {

void sort_slowest_first(std::vector<SlowCall>& calls) {
    std::ranges::sort(calls, std::greater{}, [](const SlowCall& call) {
        return std::tuple(!call.was_idle(), call.cost_ns, call.at_ns);
    });
}

std::uint64_t count_slow_calls(const Sample& sample, const CallFilter& filter) {
    std::uint64_t count = 0;
    for (const auto& [id, process] : sample.processes) {
        for (const auto& [key, tally] : process.rows) {
            if (kind_of(key) == ROW_SLOW_CALL && filter.picks(call_of(key)))
                count += tally.sums[SUM_COUNT];
        }
    }
    return count;
}

}  // namespace

void Inspection::extend(const Inspection& later) {
    has_stacks |= later.has_stacks;
    weighs_held |= later.weighs_held;
    for (const auto& [stack, cost_ns] : later.stacks) stacks[stack] += cost_ns;
    slow_ns = std::max(slow_ns, later.slow_ns);
    slow_calls.insert(slow_calls.end(), later.slow_calls.begin(), later.slow_calls.end());
    unlisted += later.unlisted;
    if (!later.no_stacks.empty()) no_stacks = later.no_stacks;
    if (!later.no_slow_calls.empty()) no_slow_calls = later.no_slow_calls;
    trim();
}

void Inspection::narrow_to(const Sample& sample) {
    unlisted = 0;  // it is not known whose they were
    std::set<std::string> names;
    for (const auto& [id, process] : sample.processes) names.insert(process.comm);
    std::erase_if(stacks, [&](const auto& entry) { return !names.contains(entry.first.comm); });
    std::erase_if(slow_calls, [&](const SlowCall& call) {
        const auto found = sample.processes.lower_bound({call.pid, 0});
        return found == sample.processes.end() || found->first.id != call.pid;
    });
}

void Inspection::trim() {
    if (slow_calls.size() > kMostSlowCalls) {
        sort_slowest_first(slow_calls);
        unlisted += slow_calls.size() - kMostSlowCalls;
        slow_calls.resize(kMostSlowCalls);
    }
    if (stacks.size() <= kMostStacks) return;
    std::vector<std::pair<std::uint64_t, Stack>> order;
    order.reserve(stacks.size());
    for (const auto& [stack, cost_ns] : stacks) order.emplace_back(cost_ns, stack);
    std::ranges::sort(order, std::greater{});
    stacks.clear();
    for (std::size_t i = 0; i < order.size(); i++) {
        const auto& [cost_ns, stack] = order[i];
        stacks[i < kMostStacks / 2 ? stack : Stack{"(other)", stack.call, "(other)", "(other)"}] +=
            cost_ns;
    }
}

InspectionReport report_inspection(const Sample& sample, const CallFilter& filter) {
    InspectionReport report{sample.of<Inspection>().data.value_or(Inspection()), {}};
    std::erase_if(report.stacks,
                  [&](const auto& entry) { return !filter.picks(entry.first.call); });
    std::erase_if(report.slow_calls,
                  [&](const SlowCall& call) { return !filter.picks(call.call); });
    sort_slowest_first(report.slow_calls);
    report.misses_slow_calls = sample.losses[LOSS_SLOW_CALL] > 0;
    if (report.slow_ns > 0) report.slow_count = count_slow_calls(sample, filter);
    report.slow_count = std::max<std::uint64_t>(report.slow_count, report.slow_calls.size());
    report.unlisted = report.slow_count - report.slow_calls.size();
    report.find_callers();
    return report;
}

void InspectionReport::find_callers() {
    double total_ns = 0;
    for (const auto& [stack, cost_ns] : stacks) total_ns += real(cost_ns);
    // Stacks of one caller are neighbours.
    for (const auto& [stack, cost_ns] : stacks) {
        const bool known =
            !callers.empty() &&
            std::tie(stack.comm, stack.call, stack.caller) ==
                std::tie(callers.back().comm, callers.back().call, callers.back().caller);
        if (!known) callers.push_back({stack.comm, stack.call, stack.caller});
        const double share_pct = 100 * real(cost_ns) / std::max(1.0, total_ns);
        callers.back().cost_ns += cost_ns;
        callers.back().share_pct += share_pct;
        cut_pct += stack.cut ? share_pct : 0;
    }
    std::ranges::sort(callers, std::greater{}, &CallerRow::cost_ns);
}

std::string folded_stacks(const Inspection& inspection) {
    std::string text;
    for (const auto& [stack, cost_ns] : inspection.stacks) {
        std::string comm = printable(stack.comm);
        std::ranges::replace(comm, ';', ':');
        text += fmt::format("{};{}{};[{}] {}\n", comm, stack.cut ? "[cut short];" : "",
                            printable(stack.frames), call_label(stack.call), cost_ns);
    }
    return text;
}

}  // namespace systoll
