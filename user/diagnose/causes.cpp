#include "diagnose/causes.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "core/programs.h"
#include "diagnose/rules.h"

namespace systoll {
namespace {

// The more particular a rule, the earlier it comes, so that it has the first claim.
constexpr std::array kFirstRules{
    find_syncs,          find_nagle_stalls,    find_wasted_readahead, find_disk_waits,
    find_herds,          find_contention,      find_busy_polls,       find_error_loops,
    find_clock_fallback, find_unbatched_async, find_repeated_lookups, find_connection_churn,
    find_rereads,        find_small_io};
constexpr std::array kLaterRules{find_mapping_churn, excuse_useful_work, find_high_toll,
                                 find_starvation};
constexpr std::array kRulesForOneProcess{find_busy_polls,     find_error_loops,
                                         find_clock_fallback, find_unbatched_async,
                                         find_small_io,       find_high_toll};
constexpr std::size_t kProcessesExamined = 8;

std::vector<Ledger> open_ledgers(const Interval& interval, Findings& findings) {
    std::vector<Ledger> ledgers;
    std::unordered_map<const ProgramRow*, std::size_t> places;
    for (const ProgramRow& program : interval.programs) {
        const Costs& costs = program.costs();
        if (!costs.usage || !costs.cpu_ns ||
            costs.active_ns() + costs.account.value_or(AccountSums{}).unknown_ns <
                kLeastShareOfSpan * real(interval.duration_ns))
            continue;
        places[&program] = ledgers.size();
        ledgers.emplace_back(interval, program, findings);
    }
    const auto share_out = [&](const auto& rows, auto Ledger::Rows::* list) {
        for (const auto& row : rows) {
            if (const auto place = places.find(row.program); place != places.end())
                (ledgers[place->second].rows.*list).push_back(&row);
        }
    };
    if (const auto& report = interval.of<ObjectReport>()) {
        share_out(report->objects, &Ledger::Rows::objects);
        share_out(report->paths, &Ledger::Rows::paths);
    }
    if (const auto& report = interval.of<WaitReport>())
        share_out(report->rows, &Ledger::Rows::waits);
    if (const auto& report = interval.of<FaultReport>())
        share_out(report->mappings, &Ledger::Rows::mappings);
    if (const auto& report = interval.of<DeviceReport>())
        share_out(report->by_program, &Ledger::Rows::devices);
    return ledgers;
}

// One process at fault can hide among many that are not. Only the worst is named for each cause.
void examine_processes(const Ledger& whole) {
    if (whole.program.members.size() == 1) return;
    Findings found;
    std::vector<const ProcessRow*> members(whole.program.members.begin(),
                                           whole.program.members.end());
    std::ranges::sort(members, std::greater{},
                      [](const ProcessRow* each) { return each->costs.cpu_cost_ns(); });
    for (const ProcessRow* member : members | std::views::take(kProcessesExamined)) {
        const Costs& costs = member->costs;
        if (member->id.is_exited_group() || !costs.usage || costs.sum(SUM_COUNT) < kFewestCalls ||
            costs.cpu_cost_ns() < kLargeShare * costs.active_ns())
            continue;
        const ProgramRow one = program_of_one(*member, whole.program.name);
        Ledger ledger = whole.for_process(one, found);
        for (const auto rule : kRulesForOneProcess) rule(ledger);
    }
    std::ranges::sort(found, std::greater{}, &Finding::cost_ns);
    std::vector<std::string_view> named = whole.raised();
    for (Finding& finding : found) {
        if (std::ranges::count(named, finding.id) > 0) continue;
        named.push_back(finding.id);
        whole.findings.push_back(std::move(finding));
    }
}

}  // namespace

void find_causes(const Interval& interval, Findings& findings) {
    std::vector<Ledger> ledgers = open_ledgers(interval, findings);
    const auto apply = [&](const auto& rules) {
        for (Ledger& ledger : ledgers) {
            for (const auto rule : rules) rule(ledger);
        }
    };
    apply(kFirstRules);
    find_spawning(ledgers);
    apply(kLaterRules);
    for (const Ledger& ledger : ledgers) examine_processes(ledger);
    apply(std::array{find_slow_peers});
    apply(std::array{find_costly_calls});
}

}  // namespace systoll
