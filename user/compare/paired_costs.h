// The programs of two sides, paired, and each one's account cut into branches that are paired too.
#pragma once

#include <array>
#include <map>
#include <span>

#include "base/flat_map.h"
#include "compare/span_costs.h"

namespace systoll {

// The units of evidence of one side: its runs, or the parts of its only one.
using Units = std::vector<std::vector<const SpanCosts*>>;

template <typename T>
using Sided = std::array<T, 2>;

enum class BranchKind : std::uint8_t { kComputing, kObject, kCall, kWait, kRunQueue, kThrottled };

// One side's.
struct BranchCosts {
    std::vector<double> ns_by_unit;
    std::vector<double> calls_by_unit;
    double ns = 0;
    double connections = 0;
    double round_trips = 0;
    double calls = 0;
    double waits = 0;
    FlatMap<Call, double> counts_by_call;
    FlatMap<Call, double> ns_by_call;
    const CostRow* heaviest = nullptr;
    std::string peer;
    std::string peer_home;
    std::vector<const CodeLeaf*> code;
};

struct ProgramSide {
    const ProgramCosts* last = nullptr;  // null if it is not on this side
    // What its costs are divided by, in each unit and in all: requests, work or seconds.
    std::vector<double> basis_by_unit;
    double basis = 0;
    double seconds = 0;
    double requests = 0;
    Tally latencies;
    double active_ns = 0;
    double turns_ns = 0;  // of that, waiting for a CPU or the GIL
    double calls = 0;
    double crossing_ns = 0;
    double filter_ns = 0;
};

struct PairedProgram {
    std::string name;  // with its home, if another has that name
    bool is_by_request = false;
    Sided<ProgramSide> sides;
    std::map<std::pair<BranchKind, std::string>, Sided<BranchCosts>> branches;
};

// It uses only the subjects that both sides have, and points into them.
std::vector<PairedProgram> pair_programs(const Sided<Units>& sides);

}  // namespace systoll
