#include "subjects/reclaim/report.h"

#include <algorithm>

namespace systoll {
namespace {

void add_kswapd(ReclaimReport& report, const Sample& sample) {
    for (const KswapdSample& node : sample.of<ReclaimSample>()->nodes) {
        report.nodes.push_back({node, ratio(100, node.cpu_ns, sample.duration_ns)});
        report.kswapd += node;
    }
    report.kswapd.core_pct = ratio(100, report.kswapd.cpu_ns, sample.duration_ns);
}

void add_stalls(ReclaimReport& report, const Sample& sample) {
    for (std::size_t cause = 0; cause < STALL_CAUSES; cause++) {
        const StallTotal host{sample.of<ReclaimSample>()->host_stalls[cause],
                              sample.of<ReclaimSample>()->host_stall_ns[cause]};
        report.causes.push_back({static_cast<stall_cause>(cause), {}, host});
        report.host = {report.host.count + host.count, report.host.ns + host.ns};
    }
    for (const auto& [id, process] : sample.processes) {
        for (const auto& [key, tally] : process.rows) {
            if (kind_of(key) != ROW_STALL) continue;
            StallCause& cause = report.causes.at(detail_of(key));
            cause.targets.merge(tally);
            report.stalls.push_back(
                {id, task_name(id, process.comm), cause.cause, call_of(key), tally});
            report.targets.count += tally.sums[SUM_COUNT];
            report.targets.ns += tally.sums[SUM_SPENT_NS];
        }
    }
    std::ranges::sort(report.stalls, std::greater{},
                      [](const StallRow& row) { return row.tally.sums[SUM_SPENT_NS]; });
}

}  // namespace

void ReclaimSample::extend(const ReclaimSample& later) {
    std::ranges::transform(host_stalls, later.host_stalls, host_stalls.begin(), std::plus{});
    std::ranges::transform(host_stall_ns, later.host_stall_ns, host_stall_ns.begin(), std::plus{});
    for (const KswapdSample& node : later.nodes) {
        const auto known = std::ranges::find(nodes, node.node, &KswapdSample::node);
        if (known == nodes.end()) {
            nodes.push_back(node);
        } else {
            *known += node;
        }
    }
}

std::uint64_t ReclaimSample::kswapd_cpu_ns() const {
    std::uint64_t total_ns = 0;
    for (const KswapdSample& node : nodes) total_ns += node.cpu_ns;
    return total_ns;
}

ReclaimReport report_reclaim(const Sample& sample, Figure added_bytes) {
    ReclaimReport report;
    add_kswapd(report, sample);
    report.knows_pages = added_bytes.has_value();
    if (added_bytes > 0)
        report.kswapd_ns_per_gib = 0x1p30 * real(report.kswapd.cpu_ns) / *added_bytes;
    add_stalls(report, sample);
    return report;
}

std::string_view stall_cause_name(stall_cause cause) {
    constexpr std::array<std::string_view, STALL_CAUSES> kNames{"direct", "cgroup", "compaction",
                                                                "dirty"};
    return kNames.at(cause);
}

std::string stall_place(Call call) {
    return call == CALL_NONE ? "page_fault" : call_label(call);
}

}  // namespace systoll
