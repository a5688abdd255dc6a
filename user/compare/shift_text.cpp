#include "compare/shift_text.h"

#include <algorithm>

#include "compare/changed_code.h"
#include "diagnose/words.h"

namespace systoll {
namespace {

std::string amount_text(double amount) {
    if (amount > 0 && amount < 0.001) return "next to none";
    return amount == 0     ? "none"
           : amount < 9.95 ? fmt::format("{:.2g}", amount)
                           : format_count(std::round(amount));
}

// As "4ms, from 1ms". `basis` follows the first.
std::string times_text(Sided<double> ns, const std::string& basis = "") {
    const auto text = [](double each) { return each < 1 ? "none" : format_time(each); };
    return fmt::format("{}{}, from {}", text(ns[1]), basis, text(ns[0]));
}

std::string latency_text(const PairedProgram& program) {
    std::vector<std::string> parts;
    for (const auto& [name, rank] : {std::pair("p50", 0.5), {"p99", 0.99}}) {
        const Figure a = program.sides[0].latencies.percentile_ns(rank);
        const Figure b = program.sides[1].latencies.percentile_ns(rank);
        if (a && b) parts.push_back(fmt::format("{} {} to {}", name, time_text(a), time_text(b)));
    }
    return parts.empty() ? "" : join(parts, ", ") + ". ";
}

class Wording {
public:
    Wording(const Shift& shift, Explanation& result)
        : shift_(shift),
          sides_(shift.program->sides),
          result_(result),
          basis_(result.per == "second" ? " a second" : fmt::format(" for each {}", result.per)) {}

    std::string text() {
        switch (shift_.kind) {
            case ShiftKind::kProgram:
                return fmt::format("It is {}, and {} active for {}{}.",
                                   shift_.has_grown() ? "new or was idle" : "gone or idle",
                                   shift_.has_grown() ? "is" : "was",
                                   format_time(shift_.ns.at(shift_.larger())), basis_);
            case ShiftKind::kLoad:
                return fmt::format("It has {} load: {} requests a second, from {}.",
                                   shift_.has_grown() ? "more" : "less",
                                   amount_text(sides_[1].requests / sides_[1].seconds),
                                   amount_text(sides_[0].requests / sides_[0].seconds));
            case ShiftKind::kCrossing:
                return crossing_text();
            case ShiftKind::kLatency: {
                const std::string& cause = sides_.at(shift_.larger()).last->usual_cause;
                return "Its threads do the same for each request." +
                       (cause.empty() ? ""
                                      : fmt::format(" In {}, a usual one is mostly {}.",
                                                    shift_.has_grown() ? 'B' : 'A', cause));
            }
            case ShiftKind::kCalls:
                return calls_text();
            case ShiftKind::kCost:
                return cost_text();
        }
        return "";
    }

private:
    [[nodiscard]] const BranchCosts& branch() const { return shift_.branch->at(shift_.larger()); }

    [[nodiscard]] Sided<double> each(const Sided<BranchCosts>& branch,
                                     double BranchCosts::* amount) const {
        return {branch[0].*amount / sides_[0].basis, branch[1].*amount / sides_[1].basis};
    }

    // As ", in load (app.py:3)". The first becomes the explanation's.
    std::string code_in(const Sided<BranchCosts>& branch, const char* lead) {
        const std::size_t larger = shift_.larger();
        const std::string code = code_that_grew(
            branch.at(1 - larger).code, sides_.at(larger).basis / sides_.at(1 - larger).basis,
            branch.at(larger).code);
        if (code.empty() || code == result_.code) return "";
        if (result_.code.empty()) result_.code = code;
        return lead + code;
    }

    // As " to postgres at 10.0.0.5:5432".
    std::string place() {
        if (shift_.branch_kind != BranchKind::kObject) return "";
        const Object& object = *branch().heaviest->object;
        result_.object = object.name;
        const std::string name = short_name(object.name);
        if (object.side == "listener") return " at " + name;
        return object.side == "peer"
                   ? " to " + (branch().peer.empty() ? "" : branch().peer + " at ") + name
                   : " on " + name;
    }

    // Of the calls that the larger side makes more of, the one whose time grew most.
    [[nodiscard]] Call grown_call() const {
        const auto growth = [&](FlatMap<Call, double> BranchCosts::* amounts, Call call) {
            const Sided<double> both = each(amounts, call);
            return both.at(shift_.larger()) - both.at(1 - shift_.larger());
        };
        std::tuple<bool, double, Call> most{false, -HUGE_VAL, 0};
        for (const auto& [call, count] : branch().counts_by_call)
            most = std::max(most, {growth(&BranchCosts::counts_by_call, call) > 0,
                                   growth(&BranchCosts::ns_by_call, call), call});
        return std::get<Call>(most);
    }

    [[nodiscard]] Sided<double> each(FlatMap<Call, double> BranchCosts::* amounts,
                                     Call call) const {
        const auto& [a, b] = *shift_.branch;
        return {(a.*amounts).get(call) / sides_[0].basis, (b.*amounts).get(call) / sides_[1].basis};
    }

    std::string calls_text() {
        Sided<double> counts = each(*shift_.branch, shift_.count);
        std::string noun = shift_.count == &BranchCosts::connections ? "connection" : "round trip";
        if (shift_.count == &BranchCosts::calls) {
            counts = each(&BranchCosts::counts_by_call, grown_call());
            noun = call_label(grown_call()) + " call";
        }
        const bool accepts = shift_.count == &BranchCosts::connections &&
                             branch().heaviest->object &&
                             branch().heaviest->object->side == "listener";
        const std::string amount = counts[1] == 0 ? "no" : amount_text(counts[1]);
        std::string text =
            fmt::format("It {} {} {}{}{}{}, from {}", accepts ? "accepts" : "makes", amount, noun,
                        amount == "1" ? "" : "s", place(), basis_, amount_text(counts[0]));
        text += code_in(*shift_.branch, ", in ");
        text +=
            (shift_.branch_kind == BranchKind::kObject ? ". Its time there is " : ". That takes ") +
            times_text(each(*shift_.branch, &BranchCosts::ns));
        if (shift_.computing == nullptr) return text + '.';
        text += ", and it computes for " + times_text(each(*shift_.computing, &BranchCosts::ns));
        return text + code_in(*shift_.computing, ", most of the change in ") + '.';
    }

    std::string cost_text() {
        const std::string times = times_text(shift_.ns, basis_);
        const CostRow& row = *branch().heaviest;
        const auto& [a, b] = *shift_.branch;
        std::string text;
        if (shift_.branch_kind == BranchKind::kComputing) {
            text = "It computes for " + times;
        } else if (shift_.branch_kind == BranchKind::kThrottled) {
            const std::string& limits = sides_.at(shift_.larger()).last->setup.limits;
            return fmt::format("Its cgroup's CPU limit{} holds it up for {}.",
                               limits.empty() ? "" : " (" + limits + ')', times);
        } else if (a.round_trips > 0 && b.round_trips > 0) {
            text = fmt::format("Its round trips{} take {}", place(),
                               times_text({a.ns / a.round_trips, b.ns / b.round_trips}, " each"));
        } else if (row.kind == Spent::kHeldUp) {
            text = fmt::format("It waits for {}{}{} for {}", rule_text(row.rule),
                               row.call < CALL_COUNT ? " in " + call_label(row.call) : "", place(),
                               times);
        } else {
            text = fmt::format("Its {}{} take {}",
                               row.call < CALL_COUNT            ? call_label(row.call) + " calls"
                               : row.kind == Spent::kRoundTrips ? "round trips"
                                                                : "page faults and exits",
                               place(), times);
        }
        return text +
               code_in(*shift_.branch, shift_.branch_kind == BranchKind::kComputing
                                           ? ", most of the change in "
                                           : ", in ") +
               '.';
    }

    [[nodiscard]] std::string crossing_text() const {
        const double calls = sides_[1].calls / sides_[1].basis;
        const bool is_filter = std::abs(sides_[1].filter_ns / sides_[1].calls -
                                        sides_[0].filter_ns / sides_[0].calls) *
                                   2 * calls >
                               std::abs(shift_.ns[1] - shift_.ns[0]);
        return fmt::format("Crossing into the kernel is {}{}: {}. For its {} calls{} that is {}.",
                           shift_.has_grown() ? "dearer" : "cheaper",
                           is_filter ? ", by a seccomp filter" : "",
                           times_text({shift_.ns[0] / calls, shift_.ns[1] / calls}, " a call"),
                           amount_text(calls), basis_, times_text(shift_.ns));
    }

    const Shift& shift_;
    const Sided<ProgramSide>& sides_;
    Explanation& result_;
    std::string basis_;
};

}  // namespace

Explanation explanation_of(const Shift& shift, Basis basis, bool is_first) {
    constexpr std::array kKinds{"program", "load", "calls", "cost", "crossing", "latency"};
    const PairedProgram& program = *shift.program;
    Explanation result{program.name, kKinds.at(static_cast<std::size_t>(shift.kind))};
    result.per =
        program.is_by_request && shift.kind != ShiftKind::kLoad ? "request" : basis_name(basis);
    result.ns = shift.ns;
    result.text = fmt::format("{}: {}{}", program.name, is_first ? latency_text(program) : "",
                              Wording(shift, result).text());
    const CostRow* row =
        shift.branch != nullptr ? shift.branch->at(shift.larger()).heaviest : nullptr;
    result.key = fmt::format("{} {} {} {} {}", program.name, result.kind, shift.has_grown(),
                             static_cast<int>(shift.branch_kind),
                             shift.branch_kind == BranchKind::kCall ? row->call : 0);
    return result;
}

}  // namespace systoll
