#include <algorithm>
#include <cmath>
#include <map>
#include <vector>

#include "budget/estimator.h"
#include "core/uses.h"
#include "time_abi.h"

namespace systoll {
namespace {

using Amounts = std::array<double, USE_SUMS>;
using Estimates = std::map<Call, Amounts>;

// Past this many, the processes that share their program's evidence are given their rows as one.
constexpr std::size_t kMostApart = 16;

// One process in one window.
struct WeightedSighting {
    const ProcessSample* process;
    double weight;
};

// What some windows saw of one syscall, weighted.
struct Shares {
    double calls = 0;  // with those that had no object
    Amounts on_objects{};
    std::map<Uses::key_type, std::pair<ObjectRef, Amounts>> uses;
};
using SharesByCall = std::map<Call, Shares>;

Amounts amounts_of(const UseSums& sums) {
    Amounts amounts{};
    std::ranges::transform(sums, amounts.begin(), real);
    amounts[USE_SPENT_NS] = std::max(0.0, amounts[USE_SPENT_NS] - amounts[USE_INNER_NS]);
    amounts[USE_INNER_NS] = 0;
    return amounts;
}

Amounts amounts_of(const Tally& row, Call call) {
    const auto& sums = row.sums;
    return amounts_of({sums[SUM_COUNT], sums[SUM_ERRORS],
                       (call_traits(call) & TRAIT_BYTES) != 0 ? sums[SUM_AMOUNT] : 0,
                       sums[SUM_SPENT_NS], sums[SUM_INNER_NS],
                       sums[SUM_BLOCKED_NS] + sums[SUM_RUNNABLE_NS]});
}

void add_weighted(Amounts& into, const Amounts& more, double weight) {
    for (std::size_t i = 0; i < into.size(); i++) into[i] += weight * more[i];
}

SharesByCall shares_in(const std::vector<WeightedSighting>& sightings) {
    SharesByCall shares;
    for (const WeightedSighting& seen : sightings) {
        for_each_use(*seen.process, [&](RowKey key, const ObjectRef& object, const UseSums& sums) {
            if (!is_use_by_calls(key)) return;
            Shares& of_call = shares[call_of(key)];
            auto& [kept, amounts] = of_call.uses[{hash_of(object), key}];
            kept = object;
            add_weighted(amounts, amounts_of(sums), seen.weight);
            if (!is_destination(key))
                add_weighted(of_call.on_objects, amounts_of(sums), seen.weight);
        });
        for (const auto& [tid, thread] : seen.process->threads) {
            for (const auto& [key, tally] : thread.rows) {
                if (kind_of(key) == ROW_SYSCALL && tally.sums[SUM_COUNT] > 0)
                    shares[call_of(key)].calls += seen.weight * real(tally.sums[SUM_COUNT]);
            }
        }
    }
    std::erase_if(shares, [](const auto& entry) { return entry.second.calls == 0; });
    return shares;
}

void share_out(const Amounts& estimate, const Shares& shares, ProcessSample& into) {
    const Amounts& seen = shares.on_objects;
    if (seen[USE_COUNT] == 0) return;
    const double with_object = std::min(1.0, seen[USE_COUNT] / shares.calls);
    for (const auto& [key, use] : shares.uses) {
        const Amounts& part = use.second;
        UseSums sums{};
        for (const use_sum sum : {USE_COUNT, USE_ERRORS, USE_BYTES, USE_SPENT_NS, USE_WAIT_NS}) {
            const use_sum by = seen[sum] > 0 ? sum : USE_COUNT;
            sums[sum] = scaled(1, estimate[sum] * with_object * part[by] / seen[by]);
        }
        for (const use_sum sum : {USE_CACHED_BYTES, USE_ADDED_PAGES})
            sums[sum] = scaled(sums[USE_BYTES], part[sum] / std::max(1.0, part[USE_BYTES]));
        if (sums != UseSums{}) add_use(into, key.second, use.first, sums);
    }
}

// Gives the objects that sleeps and ticks found a call on their parts of its time. Returns what is
// left of the calls that take an object.
Estimates share_out_time(ProcessSample& process) {
    Estimates left;
    for (const auto& [key, tally] : process.rows) {
        if (kind_of(key) == ROW_SYSCALL && call_roles(call_of(key)) != 0)
            left[call_of(key)] = amounts_of(tally, call_of(key));
    }
    std::vector<std::pair<Call, Use>> found;
    for (const auto& [key, use] : process.uses) {
        const Call call = call_of(key.second);
        // Only one end of a copy is found.
        if (kind_of(key.second) == ROW_TIME_USE && left.contains(call) &&
            (call_roles(call) & ROLE_SECOND_FD) == 0)
            found.emplace_back(call, use);
    }
    erase_uses(process,
               [](RowKey key) { return is_use_by_calls(key) || kind_of(key) == ROW_TIME_USE; });
    const Estimates all = left;
    for (const auto& [call, use] : found) {
        const auto& of_call = process.rows.get(make_row_key(ROW_TIME, 0, call)).sums;
        const auto take = [&](use_sum sum, double share) {
            const double amount = std::min(left[call][sum], share * all.at(call)[sum]);
            left[call][sum] -= amount;
            return scaled(1, amount);
        };
        UseSums sums{};
        sums[USE_WAIT_NS] = take(USE_WAIT_NS, real(use.sums[TIME_ASLEEP_NS]) /
                                                  std::max(1.0, real(of_call[TIME_ASLEEP_NS])));
        // The fewer the ticks, the more of the time is left to the windows.
        sums[USE_SPENT_NS] =
            take(USE_SPENT_NS, real(use.sums[TIME_TICKS]) / real(of_call[TIME_TICKS] + kFewCalls));
        const row_kind kind = use.object->kind == "path" ? ROW_PATH : ROW_OBJECT;
        if (sums != UseSums{}) add_use(process, make_row_key(kind, 0, call), use.object, sums);
    }
    return left;
}

// Takes from `left` the calls that `shares` has.
void place(Estimates& left, const SharesByCall& shares, ProcessSample& into) {
    std::erase_if(left, [&](const auto& entry) {
        const auto found = shares.find(entry.first);
        if (found != shares.end()) share_out(entry.second, found->second, into);
        return found != shares.end() || entry.second == Amounts{};
    });
}

// For calls that no window saw. Those that are certain to have had a descriptor are counted.
void give_to_other(const Estimates& left, ProcessSample& into) {
    for (const auto& [call, estimate] : left) {
        UseSums sums{};
        std::ranges::transform(estimate, sums.begin(), [](double n) { return scaled(1, n); });
        if ((call_roles(call) & (ROLE_PATH | ROLE_MAPS)) == 0)
            add_use(into, make_row_key(ROW_OBJECT, END_FIRST, call), nullptr, sums);
    }
}

struct Program {
    std::vector<WeightedSighting> in_span;
    std::vector<WeightedSighting> earlier;
    // Its processes, with the calls that no window of the span saw them make.
    std::vector<std::pair<ProcessSample*, Estimates>> members;

    void pool() {
        Estimates all;
        for (const auto& [process, left] : members) {
            process->pooled = true;
            for (const auto& [call, estimate] : left) add_weighted(all[call], estimate, 1);
        }
        members = {{members.front().first, all}};
    }

    void place_the_rest() {
        if (members.size() > kMostApart) pool();
        for (const auto* sightings : {&in_span, &earlier}) {
            std::erase_if(members, [](const auto& member) { return member.second.empty(); });
            if (members.empty()) return;
            const SharesByCall shares = shares_in(*sightings);
            for (auto& [process, left] : members) place(left, shares, *process);
        }
        for (const auto& [process, left] : members) give_to_other(left, *process);
    }
};

}  // namespace

void estimate_uses(Sample& span, const Sightings& sightings) {
    std::map<TaskId, Program> programs;
    std::map<TaskId, std::vector<WeightedSighting>> processes;
    for (std::size_t i = 0; i < sightings.windows.size(); i++) {
        const Window& window = sightings.windows[i];
        const double weight = std::max(1.0, window.weight(GROUP_SYSCALLS));
        const bool is_earlier = i < sightings.earlier;
        for (const auto& [id, process] : window.seen.processes) {
            Program& program = programs[process.exited_id()];
            (is_earlier ? program.earlier : program.in_span).push_back({&process, weight});
            if (!is_earlier && !process.pooled) processes[id].push_back({&process, weight});
        }
        for (std::size_t kind = 0; kind < ROW_KINDS && !is_earlier; kind++)
            span.most_folded.at(kind) += scaled(window.seen.most_folded.at(kind), weight);
    }
    for (auto& [id, process] : span.processes) {
        Estimates left = share_out_time(process);
        if (!left.empty()) place(left, shares_in(processes[id]), process);
        if (!left.empty()) programs[process.exited_id()].members.emplace_back(&process, left);
    }
    for (auto& [name, program] : programs) program.place_the_rest();
}

}  // namespace systoll
