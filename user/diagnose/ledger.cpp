#include "diagnose/ledger.h"

#include "account/code.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "subjects/inspect/inspection.h"

namespace systoll {
namespace {

constexpr std::size_t kLongestName = 72;
constexpr std::size_t kCallsNamed = 3;
constexpr double kMostOfIt = 0.9;
constexpr double kLeastShareOfAll = 0.03;
// A wait costs no CPU, so it has to be longer to matter.
constexpr double kLeastWaitOfSpan = 0.05;
constexpr double kShortestWaitNs = 50 * kMillisecond;
// The measured cost can be a fifth too high. It leaves out the program's own work for each call and
// the refilling of its caches, which can come to as much again.
constexpr double kLeastGain = 0.8;
constexpr double kMostGain = 2 * kLeastGain;
// About what an interpreter takes to make a call and deal with its result.
constexpr double kOwnWorkOfACallNs = kMicrosecond;

std::string phrase_for(const Object& object) {
    std::string name = clip_front(printable(object.name), kLongestName);
    if (object.side.empty()) return name;
    return (object.side == "peer" ? "sockets to " : "the sockets of ") + name;
}

}  // namespace

bool is_named(Call call, std::string_view names) {
    if (call >= CALL_COUNT) return false;
    const std::string& name = call_name(call);
    for (auto at = names.find(name); at != std::string_view::npos; at = names.find(name, at + 1)) {
        const std::size_t end = at + name.size();
        if ((at == 0 || names[at - 1] == ' ') && (end == names.size() || names[end] == ' '))
            return true;
    }
    return false;
}

void Claim::add(const WaitRow& row) {
    waits.push_back(&row);
    wait_ns += real(row.wait_ns);
    wait_count += real(row.count);
}

void Claim::add_outside(double ns) {
    outside_ns += ns;
    cpu_ns += ns;
}

std::vector<Call> Claim::dearest_calls() const {
    std::vector<Call> dearest;
    for (const auto& [call, each] : parts) {
        if (20 * each.cpu_ns >= cpu_ns - outside_ns) dearest.push_back(call);
    }
    std::ranges::sort(dearest, std::greater{}, [&](Call call) { return part(call).cpu_ns; });
    return dearest;
}

std::string Claim::calls_text() const {
    std::vector<std::string> names;
    double named_share = 0;
    for (const Call call : dearest_calls() | std::views::take(kCallsNamed)) {
        names.push_back(call_label(call));
        named_share += part(call).calls / calls;
    }
    if (named_share < kMostOfIt) names.emplace_back("other");
    std::string last = names.empty() ? "" : names.back();
    if (names.size() > 1) {
        names.pop_back();
        last = join(names, ", ") + " and " + last;
    }
    return fmt::format("{} {} call{}", format_count(std::round(calls)), last,
                       calls < 1.5 ? "" : "s");
}

void Places::add(const ObjectRef& object, double weight) {
    total_ += weight;
    if (object && !object->name.empty() && weight > 0)
        by_name_.try_emplace(object->name, 0, object).first->second.first += weight;
}

std::vector<Places::Place> Places::heaviest_first() const {
    std::vector<Place> places;
    places.reserve(by_name_.size());
    for (const auto& [name, place] : by_name_) places.push_back(place);
    std::ranges::sort(places, [](const Place& left, const Place& right) {
        return std::tie(right.first, left.second->name) < std::tie(left.first, right.second->name);
    });
    return places;
}

std::string Places::object() const {
    return by_name_.empty() ? "" : heaviest_first().front().second->name;
}

std::string Places::text(std::string_view preposition) const {
    const std::vector<Place> places = heaviest_first();
    if (places.empty()) return "";
    std::string text = fmt::format(" {} {}", preposition, phrase_for(*places[0].second));
    if (places.size() == 1 || places[0].first >= kMostOfIt * total_) return text;
    if (places.size() == 2 || places[0].first + places[1].first >= kMostOfIt * total_)
        return text + " and " + phrase_for(*places[1].second);
    return text + " and " + plural(places.size() - 1, "other");
}

Ledger Ledger::for_process(const ProgramRow& one, Findings& into) const {
    Ledger ledger(interval, one, into);
    ledger.rows.objects = rows.objects;
    ledger.rows.paths = rows.paths;
    ledger.claimed_ = claimed_;
    return ledger;
}

std::span<const SyscallRow> Ledger::syscalls() const {
    if (costs.error_pct() >= 100 && costs.tally.seen() < kFewCalls) return {};
    return program.sum->syscalls;
}

double Ledger::successes(std::string_view names) const {
    double count = 0;
    for (const SyscallRow& row : syscalls()) {
        if (is_named(row.call, names))
            count += row.costs.sum(SUM_COUNT) - row.costs.sum(SUM_ERRORS);
    }
    return count;
}

void Ledger::take(Claim& claim, const SyscallRow& row, double share, double cost_share) const {
    const auto claimed = claimed_.find(row.call);
    const auto [gone, cost_gone] =
        claimed != claimed_.end() ? claimed->second : std::pair(0.0, 0.0);
    const Claim::Part own = claim.part(row.call);
    const double count = row.costs.sum(SUM_COUNT);
    const double cost_ns = row.costs.cpu_cost_ns();
    const double calls = std::min(share * count, (1 - gone) * count - own.calls);
    const double ns = std::min(cost_share * cost_ns, (1 - cost_gone) * cost_ns - own.cpu_ns);
    if (calls < 0.5 || ns <= 0) return;
    claim.parts[row.call] = {own.calls + calls, own.cpu_ns + ns};
    claim.calls += calls;
    claim.crossing_ns += calls / count * row.costs.sum(SUM_CROSSING_NS);
    claim.cpu_ns += ns;
}

void Ledger::take_cheapest(Claim& claim, const SyscallRow& row, double share) const {
    take(claim, row, share,
         row.costs.cheapest_cpu_cost_ns(share) / std::max(1.0, row.costs.cpu_cost_ns()));
}

Places Ledger::take_uses(Claim& claim, const Picks& picks) const {
    Places places;
    std::map<Call, std::array<UseTotal, 2>> totals;  // all of them, and those that it picks
    for (const auto* list : {&rows.objects, &rows.paths}) {
        for (const ObjectRow* row : *list) {
            for (const CallUse& use : row->calls) {
                totals[use.call][0] += use.total;
                if (!row->object || !picks(*row, use)) continue;
                totals[use.call][1] += use.total;
                places.add(row->object, use.total.cost_ns());
            }
        }
    }
    for (const SyscallRow& row : syscalls()) {
        const auto& [all, picked] = totals[row.call];
        if (picked.calls() > 0)
            take(claim, row, real(picked.calls()) / real(all.calls()),
                 picked.cost_ns() / std::max(1.0, all.cost_ns()));
    }
    return places;
}

Places Ledger::take_waits(Claim& claim, const std::function<bool(const WaitRow&)>& picks) const {
    Places places;
    for (const WaitRow* row : rows.waits) {
        if (!picks(*row)) continue;
        claim.add(*row);
        places.add(row->object, real(row->wait_ns));
    }
    return places;
}

std::string Ledger::take_queue(Claim& claim) const {
    if (claim.wait_ns < kLargeShare * span_ns()) return "";
    Claim queued;
    take_waits(queued, [&](const WaitRow& row) {
        return (row.rule == RULE_MUTEX || row.rule == RULE_TURN || row.rule == RULE_KERNEL_LOCK) &&
               real(row.wait_ns) >= claim.each_wait_ns() / 4 * real(row.count);
    });
    // Less than one thread on average is no queue, and may be a runtime's own hand-offs.
    const bool is_queue = queued.wait_ns >= claim.wait_ns;
    for (const WaitRow* row : queued.waits) claim.add(*row);
    if (!is_queue) return "";
    return fmt::format("; others waited {} for a lock meanwhile", format_time(queued.wait_ns));
}

bool Ledger::has_found(const ProgramRow& in,
                       const std::function<bool(const Finding&)>& is_it) const {
    return std::ranges::any_of(findings, [&](const Finding& finding) {
        return is_it(finding) && std::ranges::count(in.members, finding.program.members[0]) > 0;
    });
}

double Ledger::fault_ns_left() const {
    return std::max(0.0, costs.sampled_ns(USAGE_FAULT_SAMPLES).value_or(0) - claimed_outside_ns_);
}

Places Ledger::places_of(const Claim& claim, use_sum by) const {
    Places places;
    for (const auto* list : {&rows.objects, &rows.paths}) {
        for (const ObjectRow* row : *list) {
            // The ledger may be that of one process.
            if (row->program != &program && row->busiest != program.sum->id) continue;
            for (const CallUse& use : row->calls) {
                if (claim.parts.contains(use.call))
                    places.add(row->object, real(use.total.sums.at(by)));
            }
        }
    }
    return places;
}

double Ledger::work_ns() const {
    return costs.active_ns() - (costs.account ? real((*costs.usage)[USAGE_RUNNABLE_NS]) : 0);
}

bool Ledger::matters(const Claim& claim, double least_share) const {
    const bool is_long = claim.cpu_ns >= kLeastShareOfSpan * span_ns() ||
                         claim.ns() >= std::max(kShortestWaitNs, kLeastWaitOfSpan * span_ns());
    // The waits of many threads must not hide what keeps a CPU busy.
    const bool fills_a_cpu = claim.cpu_ns >= least_share * std::max(*costs.cpu_ns, span_ns() / 2);
    // A small program's trouble is nothing beside the work of the others.
    const bool shows = claim.ns() >= std::min(kLeastWaitOfSpan * span_ns(),
                                              kLeastShareOfAll * interval.total.cpu_ns.value_or(0));
    return is_long && shows && claim.ns() > 0 &&
           (claim.ns() >= least_share * work_ns() || fills_a_cpu);
}

Claim Ledger::with_own_work(Claim claim) const {
    const double rest_ns = std::max(0.0, *costs.cpu_ns - claim.cpu_ns);
    claim.add_outside(std::min(claim.calls * kOwnWorkOfACallNs, rest_ns));
    return claim;
}

std::string Ledger::code_of(const Claim& claim, bool by_held) const {
    constexpr std::uint64_t kFewestSamples = 3;
    std::vector<Call> calls = claim.dearest_calls();
    if (by_held) {
        calls.clear();
        for (const WaitRow* row : claim.waits) calls.push_back(row->call);
    }
    if (const Maybe<CodeLeaves>& code = interval.of<CodeLeaves>()) {
        std::vector<const CodeLeaf*> leaves;
        double total_ns = 0;
        for (const CodeLeaf& leaf : code->leaves) {
            if (std::ranges::count(leaf.program->members, program.members[0]) == 0 ||
                leaf.branch != (by_held ? Branch::kHeldUp : Branch::kKernel) ||
                std::ranges::count(calls, leaf.call) == 0)
                continue;
            leaves.push_back(&leaf);
            total_ns += real(leaf.ns);
        }
        const std::vector<CodeRow> rows = rows_of_code(leaves);
        if (!rows.empty() && rows[0].layer > Layer::kCLibrary &&
            (by_held || rows[0].samples >= kFewestSamples))
            return fmt::format("{} is in {}",
                               2 * real(rows[0].ns) > total_ns ? "The code" : "The largest part",
                               printable(rows[0].label));
    }
    const Maybe<InspectionReport>& stacks = interval.of<InspectionReport>();
    if (stacks && stacks->weighs_held == by_held) {
        for (const CallerRow& row : stacks->callers) {
            if (row.comm == program.sum->comm && std::ranges::count(calls, row.call) > 0)
                return "The code is in " + printable(row.caller);
        }
    }
    const std::string flags =
        by_held || calls.empty() ? "--stacks-by held" : "--stacks -e " + call_name(calls.front());
    if (program.sum->exited || program.sum->id.id == 0)
        return fmt::format("Trace it again with {} to see the code", flags);
    // A name that the shell would act on must not be offered for pasting.
    const std::string& comm = program.sum->comm;
    const bool is_plain =
        std::ranges::all_of(comm, [](unsigned char c) { return std::isalnum(c) != 0; });
    const std::string target = program.processes > 1 && is_plain && !comm.empty()
                                   ? "--comm " + comm
                                   : "-p " + std::to_string(program.sum->id.id);
    return fmt::format("To see the code: systoll stat {} {} -d 5", target, flags);
}

void Ledger::settle(const Claim& claim) {
    for (const SyscallRow& row : syscalls()) {
        if (!claim.parts.contains(row.call)) continue;
        claimed_[row.call].first += claim.part(row.call).calls / row.costs.sum(SUM_COUNT);
        claimed_[row.call].second += claim.part(row.call).cpu_ns / row.costs.cpu_cost_ns();
    }
    claimed_outside_ns_ += claim.outside_ns;
    std::vector<const WaitRow*> gone = claim.waits;
    std::ranges::sort(gone);
    std::erase_if(rows.waits,
                  [&](const WaitRow* row) { return std::ranges::binary_search(gone, row); });
}

Finding& Ledger::raise(std::string_view id, const Claim& claim, const Places& places,
                       std::string evidence, std::string remedy) {
    settle(claim);
    raised_.push_back(id);
    Finding& finding = add_finding(findings, id, program, claim.ns());
    finding.evidence = std::move(evidence);
    finding.remedy = std::move(remedy);
    finding.object = places.object();
    if (claim.wait_ns > claim.cpu_ns) finding.tab = "Waits";
    return finding;
}

void Ledger::expect_gain(Finding& finding, const Claim& claim) const {
    const bool is_of_wall = claim.wait_ns > claim.cpu_ns;
    // Only if it runs one thing at a time, and all the time, is its wall time its active time.
    if (is_of_wall && std::abs(costs.active_ns() / span_ns() - 1) > 1 - kLeastGain) return;
    const double ns = is_of_wall ? claim.ns() : claim.cpu_ns;
    const double whole_ns = std::max(1.0, is_of_wall ? costs.active_ns() : *costs.cpu_ns);
    const double pct = 100 * ns / whole_ns;
    finding.gain_ns = ns;
    if (ns > whole_ns) return;  // a time, but no share of the whole
    if (!is_of_wall) finding.gain_pct = pct;
    const double most_ns = std::max(kMostGain * ns, is_of_wall ? 0 : with_own_work(claim).cpu_ns);
    const double high = std::min(100.0, 100 * most_ns / whole_ns);
    const double low = std::max(kLeastGain * pct, high / 2);
    // A range that is narrow enough to be of use must not promise more than was measured.
    if (low <= pct) finding.gain = {low, high, is_of_wall};
}

}  // namespace systoll
