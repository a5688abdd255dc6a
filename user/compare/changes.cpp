#include "compare/changes.h"

#include <fmt/core.h>

#include "base/units.h"
#include "core/programs.h"

namespace systoll {
namespace {

constexpr std::size_t kMostOfEach = 5;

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

}  // namespace

Changes changes_between(const Interval& a, const Interval& b) {
    Changes changes;
    add_findings(b, a, 1, changes);
    add_findings(a, b, 0, changes);
    return changes;
}

}  // namespace systoll
