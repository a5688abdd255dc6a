// Gathers every rule's findings, and ranks them.
#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "core/subject.h"
#include "diagnose/causes.h"

namespace systoll {
namespace {

constexpr std::size_t kMostFindings = 100;

void note_trouble(Interval& interval) {
    if (interval.findings.empty()) return;
    std::unordered_multimap<const ProcessRow*, const Finding*> by_process;
    for (const Finding& finding : interval.findings)
        by_process.emplace(finding.program.members[0], &finding);
    for (ProgramRow& program : interval.programs) {
        const Finding* dearest = nullptr;
        for (const ProcessRow* member : program.members) {
            for (auto [next, end] = by_process.equal_range(member); next != end; ++next) {
                program.trouble_ns += next->second->cost_ns;
                if (dearest == nullptr || next->second < dearest) dearest = next->second;
            }
        }
        if (dearest != nullptr) program.trouble = dearest->id;
    }
}

}  // namespace

void diagnose(Interval& interval) {
    Findings findings;
    for (const Subject* subject : subjects() | std::views::reverse) {
        const std::size_t first = findings.size();
        subject->diagnose(interval, findings);
        for (Finding& finding : std::span(findings).subspan(first)) {
            if (finding.tab.empty()) finding.tab = subject->about.tab;
        }
    }
    // These come last, and leave alone what the subjects have explained.
    find_causes(interval, findings);
    for (Finding& finding : findings) finding.is_estimated = interval.is_estimated();
    std::ranges::sort(findings, std::greater{}, [](const Finding& finding) {
        return std::tuple(finding.cost_ns, finding.id, finding.program.sum->id);
    });
    findings.resize(std::min(findings.size(), kMostFindings));
    interval.findings = std::move(findings);
    note_trouble(interval);
}

}  // namespace systoll
