#include "core/findings.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/units.h"
#include "core/programs.h"

namespace systoll {
namespace {

bool has_cpu_time(const Costs& costs) {
    return costs.usage && costs.cpu_ns;
}

}  // namespace

std::string Finding::text() const {
    const std::string claim =
        fmt::format("{} {}{}", program.text(), evidence, is_estimated ? " (estimated)" : "");
    if (gain_ns > 0 && !gain && !gain_pct)
        return fmt::format("{}. {}. Expected gain: up to {}.", claim, remedy,
                           format_time(*gain_ns));
    const std::string share =
        share_pct ? fmt::format(" That is {} of its active time.", format_percent(*share_pct)) : "";
    std::string text = fmt::format("{}.{} {}.", claim, share, remedy);
    if (!gain && gain_pct)
        return text +
               fmt::format(" Expected gain: about {:.0f}% of its CPU time or more.", *gain_pct);
    if (!gain) return text;
    return text + fmt::format(" Expected gain: {:.0f} to {:.0f}% of its {} time.", gain->low_pct,
                              gain->high_pct, gain->is_of_wall ? "wall" : "CPU");
}

Finding& add_finding(Findings& findings, std::string_view id, const ProgramRow& program,
                     double cost_ns) {
    const double active_ns = program.costs().active_ns();
    const Figure share_pct = active_ns > 0 ? Figure(100 * (cost_ns / active_ns)) : std::nullopt;
    return findings.emplace_back(
        Finding{.id = id, .program = program, .cost_ns = cost_ns, .share_pct = share_pct});
}

void examine_programs(const Interval& interval, Findings& findings,
                      const std::function<void(const ProgramRow&, Findings&)>& rule) {
    for (const ProgramRow& program : interval.programs) {
        if (!has_cpu_time(program.costs())) continue;
        const std::size_t first = findings.size();
        rule(program, findings);
        if (program.members.size() == 1) continue;
        Findings of_members;
        for (const ProcessRow* member : program.members) {
            if (has_cpu_time(member->costs))
                rule(program_of_one(*member, program.name), of_members);
        }
        std::erase_if(of_members, [&](const Finding& finding) {
            return std::ranges::count(std::span(findings).subspan(first), finding.id,
                                      &Finding::id) > 0;
        });
        std::ranges::move(of_members, std::back_inserter(findings));
    }
}

}  // namespace systoll
