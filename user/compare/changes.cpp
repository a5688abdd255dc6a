#include "compare/changes.h"

#include <fmt/core.h>

#include <map>

#include "base/units.h"
#include "core/programs.h"

namespace systoll {
namespace {

constexpr std::size_t kMostOfEach = 5;
// A program is listed if it changed by that factor, and by that share of all active time.
constexpr double kLeastFactor = 1.5;
constexpr double kLeastShare = 0.02;

using Changes = std::vector<Change>;

// A container that is made anew has another cgroup, but is the same to its users.
std::string lasting_name(const ProgramRow& program) {
    const std::string home = home_of(program);
    return process_name(*program.sum) + (home.empty() ? "" : " in " + home);
}

std::string title_of(const Finding& finding) {
    return fmt::format("[{}] {}", finding.id, lasting_name(finding.program));
}

void add_findings(const Interval& own, const Interval& other, std::size_t side, Changes& changes) {
    std::size_t added = 0;
    for (const Finding& finding : own.findings) {
        if (std::ranges::count(other.findings, title_of(finding), title_of) > 0) continue;
        if (++added > kMostOfEach) return;
        Change& change =
            changes.emplace_back(Change{title_of(finding), {"not found", "not found"}});
        change.values.at(side) = percent_text(finding.share_pct) + " of its active time" +
                                 (finding.object.empty() ? "" : ", on " + finding.object);
    }
}

void add_programs(const std::array<const Interval*, 2>& sides, Changes& changes) {
    std::map<std::string, std::array<double, 2>> threads;  // active, on average
    double all = 0;
    for (std::size_t side = 0; side < sides.size(); side++) {
        for (const ProgramRow& program : sides.at(side)->programs) {
            const Costs& costs = program.costs();
            const double active =
                (costs.cpu_ns.value_or(0) + costs.account.value_or(AccountSums{}).held_up_ns) /
                std::max(1.0, real(sides.at(side)->duration_ns));
            threads[lasting_name(program)].at(side) += active;
            all += active / 2;
        }
    }
    std::multimap<double, Change, std::greater<>> by_size;
    for (const auto& [name, active] : threads) {
        const auto [low, high] = std::minmax(active[0], active[1]);
        const auto text = [](double value) { return format_time(value * 1e9) + " a second"; };
        if (high > kLeastFactor * low && high - low > kLeastShare * all)
            by_size.insert(
                {high - low, {"the active time of " + name, {text(active[0]), text(active[1])}}});
    }
    for (std::size_t added = 0; const auto& [size, change] : by_size) {
        if (++added <= kMostOfEach) changes.push_back(change);
    }
}

}  // namespace

void add_changes(const Interval& a, const Interval& b, Comparison& comparison) {
    add_findings(b, a, 1, comparison.findings);
    add_findings(a, b, 0, comparison.findings);
    add_programs({&a, &b}, comparison.programs);
}

}  // namespace systoll
