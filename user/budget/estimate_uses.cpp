#include <algorithm>
#include <cmath>
#include <map>
#include <vector>

#include "budget/estimator.h"
#include "core/uses.h"

namespace systoll {
namespace {

using Amounts = std::array<double, USE_SUMS>;

// One process in one window.
struct Seen {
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

SharesByCall shares_in(const std::vector<Seen>& sightings) {
    SharesByCall shares;
    for (const Seen& seen : sightings) {
        for_each_use(*seen.process, [&](RowKey key, const ObjectRef& object, const UseSums& sums) {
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

// Turns the sleeps that the censuses found into shares of each call's wait. Returns the estimates
// of the calls that take an object, less those waits.
std::map<Call, Amounts> share_out_waits(ProcessSample& process) {
    std::map<Call, Amounts> left;
    for (const auto& [key, tally] : process.rows) {
        if (kind_of(key) == ROW_SYSCALL && call_roles(call_of(key)) != 0)
            left[call_of(key)] = amounts_of(tally, call_of(key));
    }
    std::vector<std::pair<RowKey, Use>> sleeps;
    std::map<Call, double> sampled_ns;
    for_each_use(process, [&](RowKey key, const ObjectRef& object, const UseSums& sums) {
        if (sums[USE_WAIT_NS] == 0 || !left.contains(call_of(key))) return;
        sleeps.push_back({key, {object, sums}});
        sampled_ns[call_of(key)] += real(sums[USE_WAIT_NS]);
    });
    clear_uses(process);
    for (const auto& [key, sleep] : sleeps) {
        UseSums sums{};
        sums[USE_WAIT_NS] = scaled(sleep.sums[USE_WAIT_NS],
                                   left[call_of(key)][USE_WAIT_NS] / sampled_ns[call_of(key)]);
        add_use(process, key, sleep.object, sums);
    }
    for (const auto& [call, ns] : sampled_ns) left[call][USE_WAIT_NS] = 0;
    return left;
}

struct Program {
    std::vector<Seen> in_span;
    std::vector<Seen> earlier;
    // The calls of its processes that no window of the span saw those processes make.
    std::map<Call, Amounts> unplaced;
    std::vector<ProcessSample*> members;

    void place_the_rest() {
        ProcessSample& into = *members.front();
        for (const auto* sightings : {&in_span, &earlier}) {
            if (unplaced.empty()) break;
            for (const auto& [call, shares] : shares_in(*sightings)) {
                if (const auto found = unplaced.extract(call))
                    share_out(found.mapped(), shares, into);
            }
        }
        // These are certain to have had a descriptor, though no window saw which.
        for (const auto& [call, estimate] : unplaced) {
            UseSums sums{};
            std::ranges::transform(estimate, sums.begin(), [](double n) { return scaled(1, n); });
            if ((call_roles(call) & (ROLE_PATH | ROLE_MAPS)) == 0 && sums != UseSums{})
                add_use(into, make_row_key(ROW_OBJECT, END_FIRST, call), nullptr, sums);
        }
        for (ProcessSample* member : members) member->pooled |= members.size() > 1;
    }
};

}  // namespace

void estimate_uses(Sample& span, const Sightings& sightings) {
    std::map<TaskId, Program> programs;
    std::map<TaskId, std::vector<Seen>> processes;
    for (std::size_t i = 0; i < sightings.windows.size(); i++) {
        const Window& window = sightings.windows[i];
        for (const auto& [id, process] : window.seen.processes) {
            const Seen seen{&process, std::max(1.0, window.weight(GROUP_SYSCALLS))};
            Program& program = programs[process.exited_id()];
            (i < sightings.earlier ? program.earlier : program.in_span).push_back(seen);
            if (i >= sightings.earlier) processes[id].push_back(seen);
        }
    }
    for (auto& [id, process] : span.processes) {
        std::map<Call, Amounts> left = share_out_waits(process);
        if (left.empty()) continue;
        for (const auto& [call, shares] : shares_in(processes[id])) {
            if (const auto found = left.extract(call)) share_out(found.mapped(), shares, process);
        }
        std::erase_if(left, [](const auto& entry) { return entry.second == Amounts{}; });
        if (left.empty()) continue;
        Program& program = programs[process.exited_id()];
        program.members.push_back(&process);
        for (const auto& [call, estimate] : left) add_weighted(program.unplaced[call], estimate, 1);
    }
    for (auto& [name, program] : programs) {
        if (!program.members.empty()) program.place_the_rest();
    }
}

}  // namespace systoll
