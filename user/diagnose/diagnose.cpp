// Shares out the accounts' time among the patterns that match, and ranks the findings.
#include <algorithm>
#include <deque>
#include <ranges>

#include "core/findings.h"
#include "core/programs.h"
#include "diagnose/patterns.h"

namespace systoll {
namespace {

using enum Precision;

constexpr std::size_t kMostFindings = 100;
constexpr std::size_t kProcessesExamined = 8;

constexpr auto kPatterns = std::to_array<Pattern>({
    {find_hang, kHang},
    {find_blocked_loop, kStall},
    {find_listen_overflow, kCause},
    {find_dropped_datagrams, kCause},
    {find_syncs, kCause},
    {find_wasted_readahead, kCause},
    {find_memory_shortage, kCause, true},
    {find_garbage_collection, kCause},
    {find_nagle_stalls, kCause},
    {find_herd, kCause},
    {find_sleep_poll, kCause},
    {find_repeated_lookups, kCause},
    {find_rereads, kCause},
    {find_temp_files, kCause},
    {find_connection_churn, kCause},
    {find_busy_poll, kNarrowCause, true},
    {find_error_loop, kCause, true},
    {find_clock_fallback, kCause, true},
    {find_unbatched_async, kCause, true},
    {find_small_io, kCause, true},
    {find_hypercalls, kCause, true},
    {find_vm_exits, kCause, true},
    {find_exit_proxies, kCause},
    {find_spawning, kKindOfCause},
    {find_mapping_churn, kKindOfCause},
    {find_disk_waits, kKindOfCause},
    {find_contention, kKindOfCause},
    {find_starvation, kKindOfCause},
    {find_slow_peer, kKindOfCause},
    {find_chatty_peer, kKindOfCause},
    {find_high_toll, kKindOfCause, true},
    {find_tail, kCostOnly},
    {find_costly_wait, kCostOnly},
    {find_costly_faults, kCostOnly},
    {find_costly_call, kCostOnly},
});

struct Candidate {
    const Scope* scope;
    const Pattern* pattern;
    Match match;

    [[nodiscard]] bool is_of_process() const { return scope->program != scope->whole; }
    [[nodiscard]] bool is_hang() const { return pattern->precision == kHang; }
    // No two are equal, so the order of the patterns cannot matter.
    [[nodiscard]] auto strength() const {
        return std::tuple(is_of_process() ? kOneProcess : pattern->precision, match.claim.ns(),
                          scope->program->sum->id, pattern->precision, match.id,
                          std::string_view(match.evidence));
    }
    [[nodiscard]] double harm_ns() const {
        return std::max(match.claim.ns() + match.elsewhere_ns, match.clients_ns);
    }
};

// Of a program's dearest processes, those whose time is largely in calls.
std::vector<const ProcessRow*> suspects_in(const ProgramRow& program) {
    if (program.members.size() == 1) return {};
    std::vector<const ProcessRow*> members(program.members.begin(), program.members.end());
    std::erase_if(members, [](const ProcessRow* member) {
        const Costs& costs = member->costs;
        return member->id.is_exited_group() || !costs.usage || costs.error_pct() >= 100 ||
               costs.cpu_cost_ns() < kLargeShare * costs.active_ns();
    });
    std::ranges::sort(members, std::greater{},
                      [](const ProcessRow* each) { return each->costs.cpu_cost_ns(); });
    members.resize(std::min(members.size(), kProcessesExamined));
    return members;
}

// The strongest takes its time, and any other that wanted some of it looks again at what is left.
std::vector<Candidate> settle(std::vector<Candidate> open) {
    const auto is_weaker = [](const Candidate& left, const Candidate& right) {
        return left.strength() < right.strength();
    };
    std::ranges::make_heap(open, is_weaker);
    std::vector<Candidate> settled;
    while (!open.empty()) {
        std::ranges::pop_heap(open, is_weaker);
        Candidate next = std::move(open.back());
        open.pop_back();
        if (!next.match.claim.is_still_left()) {
            Found again = next.pattern->find(*next.scope);
            if (!again) continue;
            open.push_back({next.scope, next.pattern, *std::move(again)});
            std::ranges::push_heap(open, is_weaker);
            continue;
        }
        const auto same = std::ranges::find_if(settled, [&](const Candidate& each) {
            return each.scope->whole == next.scope->whole && each.match.id == next.match.id;
        });
        if (same != settled.end() && next.match.tail_ns) {
            same->match.tail_ns = next.match.tail_ns;
            same->match.evidence += ". It " + next.match.evidence;
        }
        if (same != settled.end() && (next.is_of_process() || next.match.tail_ns)) continue;
        for (const Claim::Part& part : next.match.claim.parts()) *part.leaf->left_ns -= part.ns;
        settled.push_back(std::move(next));
    }
    return settled;
}

// Whether the programs that it waits for lead to another finding that is large enough to explain
// it, and not back to it.
bool is_only_a_symptom(const Candidate& candidate, std::span<const Candidate> all) {
    const Candidate* step = &candidate;
    for (std::size_t steps = 0; steps < all.size(); steps++) {
        const auto next = std::ranges::find(
            all, step->match.waits_for, [](const Candidate& each) { return each.scope->whole; });
        if (next == all.end() ||
            (!next->is_hang() &&
             next->harm_ns() <
                 kFairShare * std::min(candidate.harm_ns(), candidate.scope->span_ns())))
            break;
        if (next->scope->whole == candidate.scope->whole) return false;
        step = &*next;
    }
    return step != &candidate;
}

void expect_gain(Finding& finding, const Scope& scope, const Claim& claim, double own_work_ns) {
    const bool is_of_wall = claim.wait_ns > claim.cpu_ns;
    const double active_ns = scope.costs().active_ns();
    // Only if it runs one thing at a time, and all the time, is its wall time its active time.
    if (is_of_wall && std::abs(active_ns / scope.span_ns() - 1) > 1 - kLeastGain) return;
    const double ns = is_of_wall ? claim.ns() : claim.cpu_ns;
    const double whole_ns = std::max(ns, is_of_wall ? active_ns : scope.cpu_ns());
    const double pct = 100 * ns / whole_ns;
    finding.gain_ns = ns;
    if (!is_of_wall) finding.gain_pct = pct;
    const double most_ns = std::max(2 * kLeastGain * ns, is_of_wall ? 0 : ns + own_work_ns);
    const double high = std::min(100.0, 100 * most_ns / whole_ns);
    const double low = std::max(kLeastGain * pct, high / 2);
    // A range that is narrow enough to be of use must not promise more than was measured.
    if (low <= pct) finding.gain = {low, high, is_of_wall};
}

// Its program's active time, with its children's if it has some of that, and any idle time in it.
double whole_ns_of(const Candidate& candidate) {
    const Scope& own = *candidate.scope;
    const std::vector<Claim::Part> parts = candidate.match.claim.parts();
    double ns = own.costs().active_ns();
    std::set<const ProgramRow*> children;
    for (const Claim::Part& part : parts) {
        if (part.leaf->program != own.whole && children.insert(part.leaf->program).second)
            ns += part.leaf->program->costs().cpu_ns.value_or(0);
    }
    // Its wait for them is their time again.
    for (const TreeLeaf& leaf : own.leaves)
        ns -= !children.empty() && leaf.is_held_by(CAUSE_PROCESS) ? leaf.ns : 0;
    for (const Claim::Part& part : parts) {
        const bool is_active = part.leaf->branch < Branch::kHeldUp ||
                               (part.leaf->branch == Branch::kHeldUp && own.costs().account);
        ns += is_active ? 0 : part.ns;
    }
    return std::max(ns, candidate.match.claim.ns());
}

Finding finding_of(const Candidate& candidate) {
    const auto& [scope, pattern, match] = candidate;
    const Claim& claim = match.claim;
    Finding finding{match.id,       *scope->program, match.tab,
                    match.evidence, match.remedy,    claim.ns() + match.elsewhere_ns};
    if (match.tab.empty() && claim.wait_ns > claim.cpu_ns) finding.tab = "Waits";
    finding.object = match.object;
    if (!claim.empty()) finding.share_pct = 100 * claim.ns() / whole_ns_of(candidate);
    if (match.saves_at_most) finding.gain_ns = finding.cost_ns;
    if (match.saves_claim)
        expect_gain(finding, *scope, claim,
                    std::min(claim.calls * kOwnWorkOfACallNs, scope->cpu_ns() - claim.cpu_ns));
    finding.tail_gain_ns = match.tail_ns;
    // Work in the background is no part of a request, so this is no more than they took.
    const double requests_ns = scope->served_ns();
    const EndpointRow* late = scope->oldest_unanswered(true);
    const bool is_of_work = !claim.empty() && !match.tail_ns && !candidate.is_hang();
    if (is_of_work && late != nullptr && late->sums.open.waiting == 0 &&
        claim.ns() > kWasteRatio * requests_ns) {
        finding.remedy = fmt::format(
            "That work is not in the requests that it answered, and {} gone unanswered for up to "
            "{}. Unless those are long polls, look first for a loop that does not end. {}",
            plural(late->sums.open.unanswered, "request has", "requests have"),
            time_text(late->sums.open.oldest_ns), match.remedy);
    } else if (is_of_work && requests_ns > 0) {
        finding.request_gain_ns = std::min(requests_ns, claim.ns()) / scope->served();
    }
    finding.is_estimated = scope->interval->is_estimated();
    return finding;
}

void note_trouble(Interval& interval) {
    for (const Finding& finding : interval.findings | std::views::reverse) {
        ProgramRow& program = *std::ranges::find_if(interval.programs, [&](const ProgramRow& each) {
            return std::ranges::count(each.members, finding.program.members[0]) > 0;
        });
        program.trouble = finding.id;
        program.trouble_ns += std::max(1.0, finding.cost_ns);
    }
}

}  // namespace

std::span<const Pattern> patterns() {
    return kPatterns;
}

std::vector<Finding> find_all(std::span<Scope> scopes, std::span<const Pattern> patterns) {
    std::deque<ProgramRow> processes;
    std::deque<Scope> of_processes;
    std::vector<Candidate> open;
    const auto examine = [&](const Scope& scope) {
        for (const Pattern& pattern : patterns) {
            if (scope.program != scope.whole && !pattern.is_for_processes) continue;
            if (Found match = pattern.find(scope))
                open.push_back({&scope, &pattern, *std::move(match)});
        }
    };
    for (const Scope& scope : scopes) {
        examine(scope);
        for (const ProcessRow* suspect : suspects_in(*scope.program))
            examine(of_processes.emplace_back(scope_of_process(
                scope, processes.emplace_back(program_of_one(*suspect, scope.program->name)))));
    }
    std::vector<Candidate> settled = settle(std::move(open));
    std::ranges::sort(settled, std::greater{}, [](const Candidate& each) {
        return std::tuple(each.is_hang(), !each.match.follows_work, each.harm_ns(),
                          each.strength());
    });
    std::vector<Finding> findings;
    for (const Candidate& candidate : settled) {
        if (findings.size() < kMostFindings && !is_only_a_symptom(candidate, settled))
            findings.push_back(finding_of(candidate));
    }
    return findings;
}

void diagnose(Interval& interval) {
    std::vector<Scope> scopes = open_scopes(interval);
    interval.summary = summarise(interval, scopes);
    interval.findings = find_all(scopes, kPatterns);
    note_trouble(interval);
}

}  // namespace systoll
