#include "compare/paired_costs.h"

#include "compare/matching.h"
#include "diagnose/thresholds.h"

namespace systoll {
namespace {

struct Member {
    std::size_t side;
    std::size_t unit;
    const ProgramCosts* costs;
};

// Calls visit(side, unit, span).
void for_each_span(const Sided<Units>& sides, const auto& visit) {
    for (std::size_t side = 0; side < 2; side++) {
        for (std::size_t unit = 0; unit < sides.at(side).size(); unit++) {
            for (const SpanCosts* span : sides.at(side)[unit]) visit(side, unit, *span);
        }
    }
}

// Says which branch each row of one program is in.
class Branches {
public:
    Branches(const SpanCosts& shared, std::span<const Member> members) : shared_(shared) {
        Sided<std::map<std::uint64_t, std::pair<const Object*, std::string>>> objects;
        for (const Member& member : members) {
            for (const CostRow& row : member.costs->rows) {
                if (!has_object(row)) continue;
                auto& [object, peer] = objects.at(member.side)[name_hash_of(row.object)];
                object = row.object.get();
                if (peer.empty()) peer = row.peer;
            }
        }
        Sided<std::set<Names>> names;
        for (std::size_t side = 0; side < 2; side++) {
            for (const auto& [hash, each] : objects.at(side))
                names.at(side).insert(names_of(*each.first, each.second));
        }
        const std::map<Names, std::string> keys = pair_up(std::move(names));
        for (std::size_t side = 0; side < 2; side++) {
            for (const auto& [hash, each] : objects.at(side))
                keys_.at(side)[hash] = keys.at(names_of(*each.first, each.second));
        }
    }

    [[nodiscard]] bool have_code() const { return shared_.has_profile; }

    [[nodiscard]] bool keeps(const CostRow& row) const {
        if (row.kind == Spent::kRoundTrips) return shared_.has_requests && shared_.has_objects;
        return row.kind != Spent::kHeldUp || shared_.has_waits || row.rule == RULE_RUN_QUEUE;
    }

    [[nodiscard]] std::pair<BranchKind, std::string> of(const CostRow& row,
                                                        std::size_t side) const {
        using enum BranchKind;
        if (row.kind == Spent::kComputing) return {kComputing, ""};
        if (row.kind == Spent::kThrottled) return {kThrottled, ""};
        if (row.rule == RULE_RUN_QUEUE) return {kRunQueue, ""};
        if (const auto key = keys_.at(side).find(name_hash_of(row.object));
            has_object(row) && key != keys_.at(side).end())
            return {kObject, key->second};
        return row.kind == Spent::kHeldUp ? std::pair(kWait, std::to_string(row.rule))
                                          : std::pair(kCall, std::to_string(row.call));
    }

private:
    // A mutex has another address in each run.
    [[nodiscard]] bool has_object(const CostRow& row) const {
        return shared_.has_objects && named(row.object) && wait_class_of(row.call) != CLASS_FUTEX;
    }

    const SpanCosts& shared_;
    Sided<std::map<std::uint64_t, std::string>> keys_;
};

void add_row(const CostRow& row, std::size_t unit, BranchCosts& branch) {
    branch.ns += row.ns;
    branch.ns_by_call[row.call] += row.ns;
    branch.ns_by_unit.at(unit) += row.ns;
    if (branch.heaviest == nullptr || row.ns > branch.heaviest->ns) branch.heaviest = &row;
    if (!row.peer.empty() && (branch.peer.empty() || branch.heaviest == &row))
        std::tie(branch.peer, branch.peer_home) = std::tie(row.peer, row.peer_home);
    if (row.kind == Spent::kRoundTrips) branch.round_trips += row.count;
    if (row.kind == Spent::kHeldUp) branch.waits += row.count;
    if (row.kind != Spent::kInKernel || row.call >= CALL_COUNT) return;
    branch.calls += row.count;
    branch.calls_by_unit.at(unit) += row.count;
    branch.counts_by_call[row.call] += row.count;
    if (wait_class_of(row.call) == CLASS_CONNECT || wait_class_of(row.call) == CLASS_ACCEPT)
        branch.connections += row.count;
}

void add_member(const Member& member, const Branches& branches, PairedProgram& program) {
    const ProgramCosts& costs = *member.costs;
    ProgramSide& side = program.sides.at(member.side);
    if (side.last == nullptr || costs.setup.is_known) side.last = &costs;
    side.latencies.merge(costs.latencies);
    side.calls += costs.calls;
    side.crossing_ns += costs.crossing_ns;
    const auto branch_of = [&](const CostRow& row) -> BranchCosts& {
        const auto [place, is_new] = program.branches.try_emplace(branches.of(row, member.side));
        for (std::size_t i = 0; is_new && i < 2; i++) {
            BranchCosts& branch = place->second.at(i);
            branch.ns_by_unit = branch.calls_by_unit =
                std::vector<double>(program.sides.at(i).basis_by_unit.size());
        }
        return place->second.at(member.side);
    };
    for (const CostRow& row : costs.rows) {
        if (!branches.keeps(row)) continue;
        add_row(row, member.unit, branch_of(row));
        side.active_ns += row.ns;
        side.turns_ns += row.rule == RULE_RUN_QUEUE || row.rule == RULE_GIL ? row.ns : 0;
    }
    if (!branches.have_code()) return;
    side.filter_ns += costs.filter_ns;
    for (const CodeLeaf& leaf : costs.code)
        branch_of({spent_in(leaf.branch), leaf.call, leaf.rule, leaf.object}).code.push_back(&leaf);
}

// `blank` has the basis of a program that serves no requests.
PairedProgram pair_members(std::span<const Member> members, const SpanCosts& shared,
                           const Sided<ProgramSide>& blank) {
    PairedProgram program{members.back().costs->name, false, blank, {}};
    for (const Member& member : members)
        program.sides.at(member.side).requests += member.costs->requests;
    program.is_by_request =
        shared.work == 0 && shared.has_requests &&
        std::min(program.sides[0].requests, program.sides[1].requests) >= kRepeatedOperations;
    if (program.is_by_request) {
        for (ProgramSide& side : program.sides) {
            side.basis = side.requests;
            std::ranges::fill(side.basis_by_unit, 0);
        }
        for (const Member& member : members)
            program.sides.at(member.side).basis_by_unit.at(member.unit) += member.costs->requests;
    }
    const Branches branches(shared, members);
    for (const Member& member : members) add_member(member, branches, program);
    return program;
}

}  // namespace

std::vector<PairedProgram> pair_programs(const Sided<Units>& sides) {
    SpanCosts shared{0, 0, true, true, true, true};
    Sided<ProgramSide> blank;
    Sided<std::set<Names>> names;
    for_each_span(sides, [&](std::size_t side, std::size_t unit, const SpanCosts& span) {
        shared = {0,
                  span.work,
                  shared.has_objects && span.has_objects,
                  shared.has_waits && span.has_waits,
                  shared.has_requests && span.has_requests,
                  shared.has_profile && span.has_profile};
        const double basis = span.work > 0 ? span.work : span.seconds;
        blank.at(side).basis_by_unit.resize(unit + 1);
        blank.at(side).basis_by_unit[unit] += basis;
        blank.at(side).basis += basis;
        blank.at(side).seconds += span.seconds;
        for (const ProgramCosts& program : span.programs) names.at(side).insert(names_of(program));
    });
    const std::map<Names, std::string> keys = pair_up(std::move(names));
    std::map<std::string, std::vector<Member>> members;
    for_each_span(sides, [&](std::size_t side, std::size_t unit, const SpanCosts& span) {
        for (const ProgramCosts& program : span.programs)
            members[keys.at(names_of(program))].push_back({side, unit, &program});
    });
    std::map<std::string, int> namesakes;
    for (const auto& [key, some] : members) namesakes[some.back().costs->name]++;
    std::vector<PairedProgram> programs;
    for (const auto& [key, some] : members) {
        PairedProgram& program = programs.emplace_back(pair_members(some, shared, blank));
        if (const std::string& home = some.back().costs->home;
            namesakes[program.name] > 1 && !home.empty())
            program.name += " in " + home;
    }
    return programs;
}

}  // namespace systoll
