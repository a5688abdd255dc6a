#include "compare/explain.h"

#include <algorithm>
#include <ranges>

#include "base/calendar.h"
#include "compare/shift_text.h"
#include "diagnose/words.h"

namespace systoll {
namespace {

constexpr std::size_t kMostExplanations = 100;
constexpr std::size_t kMostFlamePrograms = 8;
// The parts of so long a span, or so many runs, show how much the host drifts.
constexpr double kDriftSeconds = 600;
constexpr std::size_t kDriftRuns = 5;

Units units_of(const Side& side) {
    Units units;
    for (const RunSummary& run : side.runs) {
        for (const SpanCosts& part : run.parts) {
            if (side.runs.size() == 1 || &part == run.parts.data()) units.emplace_back();
            units.back().push_back(&part);
        }
    }
    return units;
}

bool shows_drift(const Side& side) {
    double seconds = 0;
    for (const RunSummary& run : side.runs) {
        for (const SpanCosts& part : run.parts) seconds += part.seconds;
    }
    return seconds >= kDriftSeconds || (!side.is_one_span && side.runs.size() >= kDriftRuns);
}

// Of B's time, in each second.
double weight_of(const Shift& shift) {
    const ProgramSide& b = shift.program->sides[1];
    return std::abs(shift.ns[1] - shift.ns[0]) *
           (shift.kind == ShiftKind::kLoad ? 1 : b.basis / b.seconds);
}

bool leads_to(const BranchCosts& branch, const PairedProgram& program) {
    return std::ranges::any_of(program.sides, [&](const ProgramSide& side) {
        return side.last != nullptr && branch.peer == side.last->name &&
               branch.peer_home == side.last->home;
    });
}

bool leads_to(const Shift& shift, const PairedProgram& program) {
    return shift.branch != nullptr && shift.program != &program &&
           leads_to(shift.branch->at(shift.larger()), program);
}

bool is_client_of(const PairedProgram& client, const PairedProgram& server) {
    return std::ranges::any_of(client.branches,
                               [&](const auto& each) { return leads_to(each.second[1], server); });
}

bool follows_from(const Shift& shift, const Shift& cause) {
    if (&shift == &cause || shift.branch_kind == BranchKind::kThrottled) return false;
    const bool is_large = weight_of(cause) >= kFairShare * weight_of(shift);
    // Its client asks for more, or for something else.
    if (cause.kind == ShiftKind::kCalls && leads_to(cause, *shift.program))
        return shift.kind == ShiftKind::kLoad || 2 * weight_of(cause) >= weight_of(shift);
    if (shift.kind == ShiftKind::kLatency) return is_client_of(*shift.program, *cause.program);
    if (shift.kind == ShiftKind::kLoad)
        return cause.kind != ShiftKind::kLoad && shift.has_grown() != cause.has_grown() &&
               is_large &&
               (cause.program == shift.program || is_client_of(*cause.program, *shift.program));
    if (shift.kind != ShiftKind::kCost || shift.has_grown() != cause.has_grown()) return false;
    if (leads_to(shift, *cause.program)) return is_large || cause.kind == ShiftKind::kLoad;
    // Queues grow with the load, and with a neighbour.
    if (shift.branch_kind == BranchKind::kRunQueue)
        return is_large && cause.branch_kind != BranchKind::kRunQueue &&
               cause.kind != ShiftKind::kLatency;
    return cause.kind == ShiftKind::kLoad && cause.program == shift.program &&
           shift.branch->at(shift.larger()).heaviest->kind >= Spent::kHeldUp;
}

// Of two that each follow from the other, as at the ends of a pipe, the one that is listed first is
// the cause.
bool is_effect(const Shift& shift, std::span<const Shift> all) {
    return std::ranges::any_of(all, [&](const Shift& other) {
        return follows_from(shift, other) && (&other < &shift || !follows_from(other, shift));
    });
}

void add_setups(const PairedProgram& program, std::vector<Change>& changes) {
    const auto& [a, b] = program.sides;
    if (a.last == nullptr || b.last == nullptr) return;
    const auto add = [&](const char* what, const auto& text_of) {
        if (text_of(*a.last) != text_of(*b.last))
            changes.push_back({fmt::format("{} of {}", what, program.name),
                               {text_of(*a.last), text_of(*b.last)}});
    };
    add("the seccomp filter",
        [](const ProgramCosts& costs) { return std::string(costs.seccomp ? "on" : "off"); });
    if (!a.last->setup.is_known || !b.last->setup.is_known) return;
    if (std::min(a.last->setup.binary_bytes, b.last->setup.binary_bytes) > 0)
        add("the binary", [](const ProgramCosts& costs) {
            return fmt::format("{} bytes, of {}", format_exact(costs.setup.binary_bytes),
                               clock_text(costs.setup.binary_unix_s * kSecond));
        });
    add("the limits", [](const ProgramCosts& costs) {
        return costs.setup.limits.empty() ? "none" : costs.setup.limits;
    });
}

void add_stacks(const PairedProgram& program, std::vector<FlameStack>& stacks) {
    for (const auto& [key, branch] : program.branches) {
        for (std::size_t side = 0; side < 2; side++) {
            for (const CodeLeaf* leaf : branch.at(side).code)
                stacks.emplace_back(program.name, *leaf, side == 0).leaf.ns =
                    scaled(leaf->ns, program.sides[1].basis / program.sides.at(side).basis);
        }
    }
}

}  // namespace

void Explained::keep_what_is_in(const std::vector<Explained>& others) {
    std::erase_if(explanations, [&](const Explanation& explanation) {
        const auto count = std::ranges::count_if(others, [&](const Explained& other) {
            return std::ranges::count(other.explanations, explanation.key, &Explanation::key) > 0;
        });
        return real(count + 1) < kMostOfThem * real(others.size() + 1);
    });
    if (!explanations.empty()) explanations[0].is_effect = false;
}

Explained explain(const Sided<Side>& sides) {
    const Sided<Units> units{units_of(sides[0]), units_of(sides[1])};
    if (units[0].empty() || units[1].empty()) return {};
    const std::vector<PairedProgram> programs = pair_programs(units);
    const bool knows_drift = std::ranges::all_of(sides, shows_drift);
    std::vector<Shift> shifts;
    for (const PairedProgram& program : programs)
        std::ranges::copy(shifts_in(program, knows_drift), std::back_inserter(shifts));
    std::ranges::sort(shifts, std::greater{}, [](const Shift& shift) {
        return std::pair(weight_of(shift), shift.program);
    });
    shifts.resize(std::min(shifts.size(), kMostExplanations));

    Explained explained;
    explained.is_traced = true;
    std::vector<const PairedProgram*> changed;
    for (const bool are_effects : {false, true}) {
        for (const Shift& shift : shifts) {
            if (are_effects != is_effect(shift, shifts)) continue;
            if (are_effects && !changed.empty() &&
                weight_of(shift) < kFairShare * weight_of(shifts[0]))
                continue;
            const bool is_first = std::ranges::count(changed, shift.program) == 0;
            if (is_first) changed.push_back(shift.program);
            explained.explanations.push_back(
                explanation_of(shift, sides[0].runs[0].basis, is_first));
            explained.explanations.back().is_effect = are_effects;
        }
    }
    for (const PairedProgram* program : changed) add_setups(*program, explained.setups);
    for (const PairedProgram& program : programs) {
        if (std::ranges::count(changed, &program) == 0) add_setups(program, explained.setups);
    }
    for (const PairedProgram* program : changed | std::views::take(kMostFlamePrograms))
        add_stacks(*program, explained.stacks);
    return explained;
}

}  // namespace systoll
