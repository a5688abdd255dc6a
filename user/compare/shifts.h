// The changes in one program that are too large, and too steady, to be noise.
#pragma once

#include "compare/paired_costs.h"

namespace systoll {

enum class ShiftKind : std::uint8_t { kProgram, kLoad, kCalls, kCost, kCrossing, kLatency };

struct Shift {
    const PairedProgram* program = nullptr;
    ShiftKind kind = ShiftKind::kCost;
    Sided<double> ns{};  // for each of the program's basis; a load's is for each second
    BranchKind branch_kind = BranchKind::kComputing;
    const Sided<BranchCosts>* branch = nullptr;
    double BranchCosts::* count = nullptr;          // that changed
    const Sided<BranchCosts>* computing = nullptr;  // that goes with those calls, and is in `ns`

    [[nodiscard]] bool has_grown() const { return ns[1] > ns[0]; }
    // The side that has more of it.
    [[nodiscard]] std::size_t larger() const { return has_grown() ? 1 : 0; }
};

// `knows_drift` says that the units' spread has the host's drift in it too.
std::vector<Shift> shifts_in(const PairedProgram& program, bool knows_drift);

}  // namespace systoll
