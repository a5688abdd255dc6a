// Describes the largest branches of the account, whatever they are.
#include <algorithm>
#include <ranges>

#include "diagnose/branches.h"
#include "diagnose/patterns.h"

namespace systoll {
namespace {

constexpr std::size_t kPrograms = 2;
constexpr std::size_t kBranches = 3;

// A program that only waits for another comes after it.
double weight_of(const Scope& scope) {
    double ns = 0;
    for (const TreeLeaf& leaf : scope.leaves) {
        if (leaf.branch == Branch::kIdle && leaf.rule != RULE_JOIN) continue;
        const bool is_own = leaf.branch <= Branch::kHeldUp && awaited_by(scope, leaf) == nullptr;
        ns += is_own ? leaf.ns : kSmallShare * std::min(leaf.ns, scope.span_ns());
    }
    // Requests can be slow in a program that is idle.
    double requests_ns = 0;
    for (const EndpointRow* row : scope.endpoints)
        requests_ns += (row->serves() ? 1 : -1) *
                       (real(row->sums.times.sums[SUM_SPENT_NS]) +
                        kSmallShare * std::min(scope.span_ns(), real(row->sums.open.oldest_ns)));
    return std::max(ns, requests_ns);
}

std::string load_text(const Scope& scope, double ns) {
    const double threads = ns / scope.span_ns();
    return threads <= 1 + kFairShare
               ? format_percent(std::min(100.0, 100 * threads)) + " of the time"
               : fmt::format("in {:.1f} threads on average", threads);
}

// Where the threads of a program that does nothing have been waiting, or "".
std::string standstill_text(const Scope& scope) {
    std::vector<StuckRow> stuck = stuck_in(scope, [](Rule rule) {
        return !is_idle(rule) || rule == RULE_JOIN || rule == RULE_PARKED;
    });
    std::erase_if(stuck,
                  [](const StuckRow& row) { return row.rule == RULE_PARKED && row.code.empty(); });
    std::ranges::sort(stuck, std::greater{}, [](const StuckRow& row) {
        return std::tuple(!is_idle(row.rule), row.rule != RULE_JOIN, row.threads, row.age_ns);
    });
    if (stuck.empty()) return "";
    const char* hint =
        stuck[0].rule == RULE_PIPE ? " It goes on when whoever has the pipe's other end writes or "
                                     "closes it; lsof shows who."
        : stuck[0].rule == RULE_PARKED && scope.endpoints.empty()
            ? " If it should be busy, they wait for each other, or for a wake-up that was lost."
            : "";
    return fmt::format(" {}.{}", stuck_text(stuck), hint);
}

// A thread that sleeps again and again in the program's own code may be holding work back.
std::string sleeps_text(const Scope& scope) {
    const Claim sleeps = scope.pick([](const TreeLeaf& leaf) {
        return leaf.rule == RULE_TIMER && wait_class_of(leaf.call) == CLASS_SLEEP;
    });
    const std::vector<CodeRow> code = code_rows(scope, sleeps);
    if (sleeps.waits < kRepeatedOperations * std::max(1.0, sleeps.ns() / scope.span_ns()) ||
        code.empty() || code[0].layer < Layer::kPackage ||
        real(code[0].ns) < kLargeShare * scope.span_ns())
        return "";
    return fmt::format(" It also slept {} times for {} each, {}, from {}.",
                       format_count(sleeps.waits), format_time(sleeps.ns() / sleeps.waits),
                       load_text(scope, sleeps.ns()), printable(code[0].in_context));
}

// What a program that is mostly not active does instead, unless that is to wait for work.
std::string rest_text(const Scope& scope, double active_ns) {
    if (scope.cpu_ns() < kLeastCpuOfSpan * scope.span_ns()) {
        if (std::string text = standstill_text(scope); !text.empty()) return text;
    }
    const Claim timers = scope.pick([](const TreeLeaf& leaf) { return leaf.rule == RULE_TIMER; });
    if (timers.waits * kSlowNs > scope.span_ns() && 2 * active_ns < scope.span_ns() &&
        timers.waits > kCallsForAMessage * fruitful_calls(scope) &&
        2 * timers.waits > scope.usage(USAGE_VOLUNTARY_SWITCHES))
        return fmt::format(" A timer woke it {} times a second, every {}, with next to no I/O{}.",
                           format_count(std::round(timers.waits * kSecond / scope.span_ns())),
                           format_time(timers.longest().each_ns()),
                           wait_class_of(timers.longest().call) == CLASS_EVENT_LOOP
                               ? "; look for a short interval or timeout"
                               : code_text(scope, timers));
    const std::vector<Claim> rests = branches_of(scope, [&](const TreeLeaf& leaf) {
        if (scope.served() > 0) return leaf.branch == Branch::kUnknown && leaf.object != nullptr;
        if (active_ns < kLeastCpuOfSpan * scope.span_ns()) return leaf.is_wait();
        return leaf.branch == Branch::kUnknown ||
               (leaf.rule == RULE_TIMER && wait_class_of(leaf.call) == CLASS_SLEEP);
    });
    if (rests.empty() || rests[0].ns() < std::max(active_ns, kLargeShare * scope.span_ns()) ||
        (rests[0].longest().rule == RULE_TIMER && 2 * active_ns > scope.span_ns()))
        return sleeps_text(scope);
    return fmt::format(" Otherwise it was {}; that went on {}.", branch_text(scope, rests[0], 1),
                       load_text(scope, rests[0].ns()));
}

std::string unanswered_text(const Scope& scope) {
    for (const EndpointRow* row : scope.endpoints) {
        const OpenSockets& open = row->sums.open;
        if (!row->serves() || real(open.oldest_ns) < kHungNs) continue;
        const bool is_free = scope.costs().active_ns() < kFairShare * scope.span_ns();
        return fmt::format(" {} waiting, the oldest for {}, and it answered none.{}",
                           plural(open.unanswered, "request is", "requests are"),
                           time_text(open.oldest_ns),
                           is_free ? fmt::format(" {}.", kRemedyForStuckTasks) : "");
    }
    return "";
}

std::string requests_text(const Scope& scope) {
    if (scope.served() == 0) return unanswered_text(scope);
    const EndpointRow& row = *scope.endpoints[0];
    const std::string text = " It answered " + plural(scaled(1, scope.served()), "request");
    const Figure median_ns = row.sums.times.percentile_ns(0.5);
    if (!median_ns) return text + '.';
    std::string cause;
    const std::optional<TailPart> usual =
        *median_ns >= kSlowNs ? usual_part_of(row.sums) : std::nullopt;
    if (usual && 2 * usual->ns > *median_ns && usual->cause.work.kind != kWorkComputing) {
        cause = fmt::format(" Of a typical one, {} is {}.", format_time(usual->ns),
                            cause_text(usual->cause));
        const std::uint8_t kind = usual->cause.work.kind;
        if ((kind == kWorkSuspended || kind == kWorkEventLoop) &&
            2 * scope.costs().active_ns() < scope.span_ns())
            cause += " It holds them back itself, as a rate limit, a timer or a long poll does.";
    } else if (!row.tail.parts.empty() &&
               row.tail.slow_ns >= std::max(kSlowNs, kUnlikeRatio * *median_ns)) {
        cause = fmt::format(" Of the slowest, {} is {}.", format_time(row.tail.parts[0].ns),
                            cause_text(row.tail.parts[0].cause));
    }
    return fmt::format("{}, in {} at the median and {} at p99.{}", text, time_text(median_ns),
                       time_text(row.sums.times.percentile_ns(0.99)), printable(cause));
}

std::string describe(const Scope& scope) {
    const std::vector<Claim> branches =
        branches_of(scope, [](const TreeLeaf& leaf) { return leaf.branch <= Branch::kHeldUp; });
    double whole_ns = 0;
    for (const Claim& branch : branches) whole_ns += branch.ns();
    whole_ns = std::max(whole_ns, scope.costs().active_ns());
    std::vector<std::string> parts;
    for (const Claim& branch : branches | std::views::take(kBranches)) {
        if (whole_ns < kLeastCpuOfSpan * scope.span_ns() ||
            (!parts.empty() && branch.ns() < kFairShare * whole_ns))
            continue;
        parts.push_back(fmt::format("{:.0f}% {}", 100 * branch.ns() / whole_ns,
                                    branch_text(scope, branch, whole_ns)));
    }
    return fmt::format("{} was active {}{}{}.{}", scope.program->text(), load_text(scope, whole_ns),
                       parts.empty() ? "" : ": ", join(parts, "; "),
                       requests_text(scope) + rest_text(scope, whole_ns));
}

}  // namespace

std::string summarise(const Interval& interval, std::span<const Scope> scopes) {
    std::vector<std::pair<double, const Scope*>> ranked;
    for (const Scope& scope : scopes) ranked.emplace_back(weight_of(scope), &scope);
    std::ranges::sort(ranked, std::greater{}, [](const auto& each) {
        return std::pair(each.first, each.second->program->sum->id);
    });
    std::vector<std::string> sentences;
    for (const auto& [ns, scope] : ranked | std::views::take(kPrograms)) {
        if (sentences.empty() || ns >= kLargeShare * ranked[0].first)
            sentences.push_back(describe(*scope));
    }
    if (sentences.empty())
        return interval.programs.empty() ? "No target was seen." : "The targets were idle.";
    return join(sentences, " ");
}

}  // namespace systoll
