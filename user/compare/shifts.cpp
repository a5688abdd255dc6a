#include "compare/shifts.h"

#include <algorithm>
#include <cmath>

#include "compare/statistics.h"
#include "diagnose/scope.h"

namespace systoll {
namespace {

// A shared host's speed drifts by a third from one minute to the next, and traffic varies as much.
constexpr double kBeyondDrift = 1.5;
// Counts do not drift with the host.
constexpr double kLeastCountRatio = 1.25;
// Where the drift has been measured.
constexpr double kLeastRatio = 1.1;
// Of a false change in one branch: for a large one, and for a small one.
constexpr double kLargeChangeRisk = 0.05;
constexpr double kSmallChangeRisk = 0.001;
constexpr std::size_t kFewestUnits = 3;
// Of the largest. Units that agree more closely do so by luck.
constexpr double kLeastSpread = 0.01;
// A client can notice this much more in each request.
constexpr double kNoticedNs = kMillisecond;

double factor_between(double a, double b) {
    return a == b ? 1 : std::max(a, b) / std::min(a, b);
}

double rate_of(const ProgramSide& side) {
    return side.requests / side.seconds;
}

double mean_latency_ns(const ProgramSide& side) {
    return ratio(1, side.latencies.sums[SUM_SPENT_NS], side.latencies.sums[SUM_COUNT]).value_or(0);
}

// Clients that each wait for a reply send less when it is slower, so their rate is an effect.
bool is_closed_loop(const Sided<ProgramSide>& sides) {
    const double a = rate_of(sides[0]) * mean_latency_ns(sides[0]) / kSecond;
    const double b = rate_of(sides[1]) * mean_latency_ns(sides[1]) / kSecond;
    return std::min(a, b) >= kLargeShare &&
           factor_between(a, b) < std::sqrt(factor_between(rate_of(sides[0]), rate_of(sides[1])));
}

class ShiftFinder {
public:
    ShiftFinder(const PairedProgram& program, bool knows_drift)
        : program_(program),
          a_(program.sides[0]),
          b_(program.sides[1]),
          knows_drift_(knows_drift),
          load_(program.is_by_request && !is_closed_loop(program.sides) ? rate_of(b_) / rate_of(a_)
                                                                        : 1),
          medians_ns_{a_.latencies.percentile_ns(0.5).value_or(0),
                      b_.latencies.percentile_ns(0.5).value_or(0)},
          is_against_load_(factor_between(medians_ns_[0], medians_ns_[1]) >= kBeyondDrift &&
                           (medians_ns_[1] - medians_ns_[0]) * (load_ - 1) < 0),
          spread_(is_against_load_ ? 1 : load_) {}

    std::vector<Shift> find() {
        for (const auto& [key, branch] : program_.branches) examine(key.first, branch);
        join_calls_and_computing();
        add_crossing();
        // Threads that have more to do also wait longer for their turn.
        std::erase_if(shifts_, [others = shifts_](const Shift& shift) {
            return waits_for_turn(shift) && std::ranges::any_of(others, [&](const Shift& other) {
                       return !waits_for_turn(other) &&
                              (other.ns[1] - other.ns[0]) / (shift.ns[1] - shift.ns[0]) >=
                                  kSmallShare;
                   });
        });
        const bool has_other_load = factor_between(load_, 1) >= kBeyondDrift &&
                                    std::max(a_.requests, b_.requests) >= kRepeatedSetUps;
        if (shifts_.empty() && program_.is_by_request && (!has_other_load || is_against_load_))
            add_latency();
        if (has_other_load)
            shifts_.push_back({&program_,
                               ShiftKind::kLoad,
                               {a_.active_ns / a_.seconds, load_ * a_.active_ns / a_.seconds}});
        return shifts_;
    }

private:
    static bool waits_for_turn(const Shift& shift) {
        return shift.branch != nullptr &&
               (shift.branch_kind == BranchKind::kRunQueue ||
                shift.branch->at(shift.larger()).heaviest->rule == RULE_GIL);
    }

    [[nodiscard]] Sided<double> each(const Sided<BranchCosts>& branch,
                                     double BranchCosts::* amount) const {
        return {branch[0].*amount / a_.basis, branch[1].*amount / b_.basis};
    }

    // Some work is done for each request and some each second, so under another load B may have
    // anything between the two. This is the nearest to what it has.
    [[nodiscard]] double expected(Sided<double> amounts) const {
        return std::clamp(amounts[1], amounts[0] / std::max(1.0, spread_),
                          amounts[0] / std::min(1.0, spread_));
    }

    [[nodiscard]] double excess(Sided<double> amounts) const {
        return amounts[1] - expected(amounts);
    }
    [[nodiscard]] double factor(Sided<double> amounts) const {
        return factor_between(amounts[1], expected(amounts));
    }

    [[nodiscard]] bool is_large(double ns) const {
        const double whole_ns = std::max((a_.active_ns - a_.turns_ns) / a_.basis,
                                         (b_.active_ns - b_.turns_ns) / b_.basis);
        return std::abs(ns) >= (knows_drift_ ? kSmallShare : kFairShare) * whole_ns &&
               (std::abs(ns) * b_.basis >= kLeastCpuOfSpan * kSecond * b_.seconds ||
                (program_.is_by_request && std::abs(ns) >= kNoticedNs));
    }

    // The chance that the units' spread alone gives such a difference, if there are enough of them.
    [[nodiscard]] Figure risk_of(const Sided<BranchCosts>& branch,
                                 std::vector<double> BranchCosts::* by_unit,
                                 double scale_of_a = 1) const {
        std::vector<Group> groups;
        for (std::size_t side = 0; side < 2; side++) {
            const std::vector<double>& bases = program_.sides.at(side).basis_by_unit;
            std::vector<double> values;
            for (std::size_t unit = 0; unit < bases.size(); unit++) {
                if (bases[unit] > 0)
                    values.push_back((side == 0 ? scale_of_a : 1) *
                                     (branch.at(side).*by_unit)[unit] / bases[unit]);
            }
            if (values.size() < kFewestUnits) return std::nullopt;
            groups.emplace_back(values, kLeastSpread * std::ranges::max(values));
        }
        return Difference(groups[0], groups[1]).p();
    }

    // The most telling one that moved with its time.
    [[nodiscard]] double BranchCosts::* changed_count(const Sided<BranchCosts>& branch) const {
        for (const auto count :
             {&BranchCosts::connections, &BranchCosts::round_trips, &BranchCosts::calls}) {
            const Sided<double> counts = each(branch, count);
            const Sided<double> ns = each(branch, &BranchCosts::ns);
            if (factor(counts) >= kLeastCountRatio && excess(counts) * (ns[1] - ns[0]) > 0 &&
                kUnlikeRatio * std::abs(branch[1].*count - expected(counts) * b_.basis) >=
                    kRepeatedSetUps &&
                (!program_.is_by_request || count == &BranchCosts::calls ||
                 std::abs(excess(counts)) >= kFairShare))
                return count;
            // The calls that go with the same round trips say nothing of the program.
            if (count == &BranchCosts::round_trips && counts[0] > 0 && counts[1] > 0) break;
        }
        return nullptr;
    }

    void examine(BranchKind kind, const Sided<BranchCosts>& branch) {
        const Sided<double> ns = each(branch, &BranchCosts::ns);
        const auto count = changed_count(branch);
        const Shift shift{&program_, count != nullptr ? ShiftKind::kCalls : ShiftKind::kCost,
                          ns,        kind,
                          &branch,   count};
        const bool is_clear = count != nullptr ? factor_between(ns[0], ns[1]) >= kLeastCountRatio
                                               : factor(ns) >= kBeyondDrift;
        if (!is_clear && (!knows_drift_ || factor(ns) < kLeastRatio)) return;
        const Figure risk =
            count != nullptr
                ? std::min(risk_of(branch, &BranchCosts::calls_by_unit),
                           risk_of(branch, &BranchCosts::ns_by_unit))
                : risk_of(branch, &BranchCosts::ns_by_unit, ns[0] > 0 ? expected(ns) / ns[0] : 1);
        if (risk.value_or(is_clear ? 0 : 1) > (is_clear ? kLargeChangeRisk : kSmallChangeRisk))
            return;
        // Short waits for a turn come and go with whatever else the host does.
        if (waits_for_turn(shift) &&
            std::abs(excess(ns)) < (program_.is_by_request
                                        ? kNoticedNs
                                        : kLargeShare * kSecond * b_.seconds / b_.basis))
            return;
        if (is_large(count != nullptr ? ns[1] - ns[0] : excess(ns)) ||
            is_much_of_the_calls(shift)) {
            shifts_.push_back(shift);
        } else {
            small_shifts_.push_back(shift);
        }
    }

    // On a file or a peer, which the program chose to use.
    static bool is_of_own_calls(const Shift& shift) {
        if (shift.count == nullptr || shift.branch_kind != BranchKind::kObject) return false;
        const Object& object = *shift.branch->at(shift.larger()).heaviest->object;
        return object.kind != "anonymous" && object.side != "listener";
    }

    // Counts are sure where times are not, so many new calls are a change even if each is quick.
    [[nodiscard]] bool is_much_of_the_calls(const Shift& shift) const {
        const Sided<double> calls = each(*shift.branch, &BranchCosts::calls);
        return is_of_own_calls(shift) && factor(calls) >= kUnlikeRatio &&
               std::abs(excess(calls)) * b_.basis >= kRepeatedCalls &&
               std::abs(excess(calls)) >=
                   kNotableShare * std::max(a_.calls / a_.basis, b_.calls / b_.basis);
    }

    // To make a query or a line of a log takes more computing than its calls do.
    void join_calls_and_computing() {
        const auto computing = program_.branches.find({BranchKind::kComputing, ""});
        if (computing == program_.branches.end()) return;
        const Sided<BranchCosts>* own = &computing->second;
        const Sided<double> own_ns = each(*own, &BranchCosts::ns);
        std::vector<Shift> candidates = shifts_;
        if (std::ranges::count(shifts_, own, &Shift::branch) > 0)
            std::ranges::copy(small_shifts_, std::back_inserter(candidates));
        std::erase_if(candidates, [&](const Shift& calls) {
            return !is_of_own_calls(calls) || factor(own_ns) < kLeastRatio ||
                   excess(calls.ns) / excess(own_ns) < kSmallShare;
        });
        if (candidates.empty()) return;
        Shift joined = std::ranges::max(
            candidates, {}, [&](const Shift& calls) { return std::abs(excess(calls.ns)); });
        std::erase_if(shifts_, [&](const Shift& shift) {
            return shift.branch == own || shift.branch == joined.branch;
        });
        joined.computing = own;
        joined.ns = {joined.ns[0] + own_ns[0], joined.ns[1] + own_ns[1]};
        shifts_.push_back(joined);
    }

    // It makes every call dearer, which is then no change of their own.
    void add_crossing() {
        if (a_.calls == 0 || b_.calls == 0) return;
        const double calls = b_.calls / b_.basis;
        const Sided<double> ns{calls * (a_.crossing_ns + a_.filter_ns) / a_.calls,
                               calls * (b_.crossing_ns + b_.filter_ns) / b_.calls};
        if (factor_between(ns[0], ns[1]) < (knows_drift_ ? kLeastCountRatio : kBeyondDrift) ||
            !is_large(ns[1] - ns[0]))
            return;
        std::erase_if(shifts_, [&](const Shift& shift) {
            const double share = excess(shift.ns) / (ns[1] - ns[0]);
            return shift.kind == ShiftKind::kCost && share > 0 && share < kBeyondDrift;
        });
        shifts_.push_back({&program_, ShiftKind::kCrossing, ns});
    }

    // Requests can wait where no thread does: in a queue, or for a timer.
    void add_latency() {
        const Sided<double>& ns = medians_ns_;
        if (std::min(ns[0], ns[1]) > 0 && factor_between(ns[0], ns[1]) >= kBeyondDrift &&
            std::abs(ns[1] - ns[0]) >= kNoticedNs)
            shifts_.push_back({&program_, ShiftKind::kLatency, ns});
    }

    const PairedProgram& program_;
    const ProgramSide& a_;
    const ProgramSide& b_;
    bool knows_drift_;
    double load_;  // B's rate of requests over A's
    Sided<double> medians_ns_;
    bool is_against_load_;  // its requests are slower though fewer, or quicker though more
    double spread_;         // the load, if that can explain another cost for each request
    std::vector<Shift> shifts_;
    std::vector<Shift> small_shifts_;
};

}  // namespace

std::vector<Shift> shifts_in(const PairedProgram& program, bool knows_drift) {
    const auto& [a, b] = program.sides;
    if (a.last != nullptr && b.last != nullptr) return ShiftFinder(program, knows_drift).find();
    if (a.active_ns / a.seconds + b.active_ns / b.seconds < kLeastWaitOfSpan * kSecond) return {};
    return {{&program, ShiftKind::kProgram, {a.active_ns / a.basis, b.active_ns / b.basis}}};
}

}  // namespace systoll
