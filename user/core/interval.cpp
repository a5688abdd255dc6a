#include "core/interval.h"

#include <algorithm>
#include <map>

#include "core/subject.h"

namespace systoll {

double probe_ns_of(const Activity& activity) {
    std::uint64_t total = activity.usage[USAGE_EVENT_PROBE_NS];
    for (const auto& [key, tally] : activity.rows) total += tally.sums[SUM_PROBE_NS];
    return static_cast<double>(total);
}

Figure Gauge::rate(std::uint64_t duration_ns) const {
    if (!amount || duration_ns == 0) return std::nullopt;
    return *amount * (unit == Unit::kPercent ? 100 : 1e9) / real(duration_ns);
}

std::uint64_t Interval::lost_total() const {
    std::uint64_t sum = 0;
    for (const Loss& loss : losses) sum += loss.count;
    return sum;
}

bool Interval::is_estimated() const {
    return std::ranges::any_of(coverage.groups,
                               [](const Coverage::Group& group) { return group.detached_ns > 0; });
}

double Interval::coverage_pct(probe_group group) const {
    return std::max(
        0.0, 100 - ratio(100, coverage.groups.at(group).detached_ns, duration_ns).value_or(0));
}

Figure Interval::error_pct(probe_group group) const {
    if (group == GROUP_SYSCALLS) return total.error_pct();
    const Coverage::Group& sampled = coverage.groups.at(group);
    return sampled.estimated_events > 0
               ? Figure(100 * sampled.error.size() / sampled.estimated_events)
               : std::nullopt;
}

std::vector<Gauge> gauges_of(const Sample& sample) {
    std::vector<Gauge> gauges;
    for (const Subject* subject : subjects()) subject->add_gauges(sample, gauges);
    return gauges;
}

std::vector<CgroupRow> by_cgroup(const Interval& interval) {
    std::vector<CgroupRow> rows;
    std::map<std::string_view, std::size_t> places;
    for (const ProcessRow& process : interval.processes) {
        const auto [place, is_new] = places.try_emplace(process.cgroup, rows.size());
        if (is_new) {
            rows.push_back({process.cgroup, process.labels, 1, process.costs});
            continue;
        }
        CgroupRow& row = rows[place->second];
        row.processes++;
        row.costs.add(process.costs);
        row.costs.add_usage(process.costs);
    }
    return rows;
}

}  // namespace systoll
