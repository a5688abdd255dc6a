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

// What it sets up anew for most requests.
std::string set_ups_text(const Scope& scope) {
    const auto is_for_each = [&](double count) {
        return scope.served() >= kRepeatedSetUps && count >= kMostOfThem * scope.served();
    };
    std::vector<std::string> things;
    if (is_for_each(scope.successes("accept*"))) things.emplace_back("connection");
    if (is_for_each(scope.forks))
        things.emplace_back(is_for_each(scope.successes("exit")) ? "thread" : "process");
    if (things.empty()) return "";
    return fmt::format(
        " Each had a new {}{}.", list_text(things),
        things[0] == "connection" ? ", so it or its clients do not keep connections alive" : "");
}

std::string requests_text(const Scope& scope) {
    if (scope.served() == 0) return "";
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
               row.tail.slow_ns >= std::max(kPromptNs, kUnlikeRatio * *median_ns)) {
        cause = fmt::format(" Of the slowest, {} is {}.", format_time(row.tail.parts[0].ns),
                            cause_text(row.tail.parts[0].cause));
    }
    return fmt::format("{}, in {} at the median and {} at p99.{}", text, time_text(median_ns),
                       time_text(row.sums.times.percentile_ns(0.99)), printable(cause));
}

// A command's cost may be in how often it is run, and its caller's code says why.
std::string lives_text(const Scope& scope) {
    const Figure ns = cpu_ns_of_a_life(scope);
    const Scope* parent = ns ? parent_of(scope) : nullptr;
    std::string code;
    for (const Scope& other : scope.all) {
        if (other.forks < 2 || scope.program->processes < 2) continue;
        const Claim waits = other.pick([&](const TreeLeaf& leaf) {
            return (leaf.rule == RULE_CHILD || leaf.rule == RULE_CHILD_REPLY) &&
                   awaited_by(other, leaf) == scope.program;
        });
        if (waits.ns() < kLargeShare * scope.span_ns() || waits.waits < kRepeatedDelays) continue;
        parent = &other;
        code = code_text(other, waits);
    }
    if (!ns && parent == nullptr) return "";
    return fmt::format(" It was run over and over{}, for {} of CPU time each, start-up included{}.",
                       parent != nullptr ? " by " + parent->program->text() : "",
                       format_time(ns.value_or(scope.cpu_ns() / real(scope.program->processes))),
                       code);
}

std::string describe(const Scope& scope) {
    const std::vector<Claim> branches =
        branches_of(scope, [](const TreeLeaf& leaf) { return leaf.branch <= Branch::kHeldUp; });
    double whole_ns = 0;
    for (const Claim& branch : branches) whole_ns += branch.ns();
    whole_ns = std::max(whole_ns, scope.costs().active_ns());
    std::vector<std::string> parts;
    for (const Claim& branch : branches | std::views::take(kBranches)) {
        // Where its requests take far longer than it is active, its work is beside the point.
        if (whole_ns < kLeastCpuOfSpan * scope.span_ns() ||
            whole_ns < kLeastWaitOfSpan * std::min(scope.span_ns(), scope.served_ns()) ||
            (!parts.empty() && branch.ns() < kFairShare * whole_ns))
            continue;
        parts.push_back(fmt::format("{:.0f}% {}", 100 * branch.ns() / whole_ns,
                                    branch_text(scope, branch, whole_ns)));
    }
    return fmt::format("{} was active {}{}{}.{}", scope.program->text(), load_text(scope, whole_ns),
                       parts.empty() ? "" : ": ", join(parts, "; "),
                       lives_text(scope) + requests_text(scope) + set_ups_text(scope) +
                           traffic_text(scope) + rest_text(scope, whole_ns));
}

}  // namespace

std::string summarise(const Interval& interval, std::span<const Scope> scopes) {
    std::vector<std::pair<double, const Scope*>> ranked;
    for (const Scope& scope : scopes) ranked.emplace_back(weight_of(scope), &scope);
    std::ranges::sort(ranked, std::greater{}, [](const auto& each) {
        const Scope& scope = *each.second;
        return std::tuple(scope.is_idle && !scope.quiet_sockets.empty(), each.first,
                          scope.program->sum->id);
    });
    std::vector<std::string> sentences;
    for (const auto& [ns, scope] : ranked | std::views::take(kPrograms)) {
        // The first one's sentences may have named it already, as waiting for as long.
        if (sentences.empty() ||
            (ns >= kLargeShare * ranked[0].first &&
             sentences[0].find(scope->program->text() + " has been") == std::string::npos))
            sentences.push_back(describe(*scope));
    }
    if (interval.programs.empty()) return "No target was seen.";
    if (scopes.empty() || scopes[0].is_idle)
        sentences.emplace(sentences.begin(), "The targets were idle.");
    return join(sentences, " ");
}

}  // namespace systoll
