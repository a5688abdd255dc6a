#include "subjects/reclaim/tables.h"

#include <fmt/core.h>

#include "base/units.h"

namespace systoll {
namespace {

// Of the span. Less time than this is not worth a place in the short report.
constexpr double kNotableShare = 0.01;

Layout<StallTotal> total_layout() {
    return Layout<StallTotal>()
        .add(Field::json("stalls"), &StallTotal::count)
        .add(Field::json("stall_ns"), &StallTotal::ns);
}

template <typename Row>
void add_times(Layout<Row>& layout, Tally Row::* tally) {
    layout
        .add(Field::of_column("stalls"),
             [=](const Row& row) { return (row.*tally).sums[SUM_COUNT]; })
        .add(Field::of_column("stall_ns"),
             [=](const Row& row) { return (row.*tally).sums[SUM_SPENT_NS]; });
    add_percentiles(layout, tally);
}

Field cause_field() {
    return Field::name("cause", "CAUSE",
                       "Direct reclaim, a cgroup's limit, compaction, or dirty throttling.");
}

Table stall_table(const ReclaimReport& reclaim, bool matters) {
    Layout<StallRow> layout;
    layout.add(Field::pid(), &StallRow::id)
        .add(Field::command(), &StallRow::comm)
        .add(cause_field(), [](const StallRow& row) { return stall_cause_name(row.cause); })
        .add(Field::name("syscall", "IN", "The syscall that stalled, or a page fault."),
             [](const StallRow& row) { return stall_place(row.call); });
    add_times(layout, &StallRow::tally);
    return layout.over(reclaim.stalls)
        .at("reclaim.stalled")
        .looking({"Memory stalls", "stalls", briefly_if(matters), "STALLED",
                  "No target stalled for memory in this span."});
}

Table cause_table(const ReclaimReport& reclaim) {
    Layout<StallCause> layout;
    layout
        .add(cause_field().labelling("cause"),
             [](const StallCause& row) { return stall_cause_name(row.cause); })
        .add(Field::json("host"),
             [totals = total_layout()](const StallCause& row) { return totals.record(row.host); })
        .add(Field::json("", Unit::kTime)
                 .served({"host_stall_seconds_total",
                          "Time that the host's tasks stalled for memory."}),
             [](const StallCause& row) { return row.host.ns; });
    add_times(layout, &StallCause::targets);
    return layout.over(reclaim.causes).at("reclaim.causes");
}

// Only the sum of all nodes is served.
Layout<KswapdRow> kswapd_layout(const ReclaimReport& reclaim, std::uint64_t page_bytes,
                                bool is_sum) {
    const auto metric = [&](const char* name, const char* help) {
        return is_sum ? MetricSpec{name, help} : MetricSpec{};
    };
    return Layout<KswapdRow>()
        .add(Field::name("", "KSWAPD", "The reclaim thread of one memory node."),
             [](const KswapdRow& row) { return fmt::format("kswapd{}", row.node); })
        .add(Field::json(is_sum ? "" : "node"), &KswapdRow::node)
        .add(Field::figure("kswapd_wakeups", "WAKEUPS", "Its passes over the node.")
                 .served(metric("kswapd_wakeups_total", "Passes of kswapd on all nodes.")),
             &KswapdRow::wakeups)
        .add(Field::figure("kswapd_cpu_ns", "CPU", "Its CPU time.", Unit::kTime)
                 .served(metric("kswapd_cpu_seconds_total", "CPU time of kswapd on all nodes.")),
             &KswapdRow::cpu_ns)
        .add(Field::figure("kswapd_core_pct", "CORE", "That time as a share of one core.",
                           Unit::kPercent),
             &KswapdRow::core_pct)
        .add(Field::figure("kswapd_probe_ns", "PROBES", "The part of it in systoll's probes.",
                           Unit::kTime),
             &KswapdRow::probe_ns)
        .add(Field::of_column("evicted_pages").keyed("kswapd_evicted_pages"),
             [&reclaim, page_bytes](const KswapdRow& row) {
                 return reclaim.knows_pages ? in_bytes(row.evicted_pages, page_bytes)
                                            : std::nullopt;
             });
}

Table kswapd_table(const Interval& interval, const ReclaimReport& reclaim) {
    const KswapdRow& all = reclaim.kswapd;
    const Shown shown = all.wakeups + all.cpu_ns == 0
                            ? Shown::kNever
                            : briefly_if(all.core_pct >= 100 * kNotableShare);
    Table table = kswapd_layout(reclaim, interval.total.page_bytes, false)
                      .over(reclaim.nodes)
                      .at("reclaim.nodes")
                      .looking({"kswapd", "kswapd", shown, "CPU", "kswapd has not run."});
    if (reclaim.kswapd_ns_per_gib)
        table.notes.push_back({fmt::format("That is {} of kswapd for each GiB added to the cache.",
                                           time_text(reclaim.kswapd_ns_per_gib)),
                               shown});
    return table;
}

}  // namespace

Section reclaim_section(const Interval& interval, const ReclaimReport& reclaim) {
    const bool stalls_matter =
        real(reclaim.targets.ns) >= kNotableShare * real(interval.duration_ns);
    Section section{{
        stall_table(reclaim, stalls_matter),
        kswapd_table(interval, reclaim),
        cause_table(reclaim),
        kswapd_layout(reclaim, interval.total.page_bytes, true)
            .add(Field::json("kswapd_cpu_ns_per_gib"),
                 [&](const KswapdRow&) { return whole(reclaim.kswapd_ns_per_gib); })
            .record(reclaim.kswapd)
            .at("reclaim"),
        total_layout().record(reclaim.targets).at("reclaim"),
        total_layout().record(reclaim.host).at("reclaim.host"),
    }};
    section.summary =
        fmt::format("Memory stalls: {} for {} in the targets; {} for {} on the host.",
                    format_exact(reclaim.targets.count), time_text(reclaim.targets.ns),
                    format_exact(reclaim.host.count), time_text(reclaim.host.ns));
    if (reclaim.host.count > 0)
        section.notes.push_back({section.summary, briefly_if(stalls_matter)});
    if (reclaim.causes.at(STALL_DIRTY).host.count > 0)
        section.notes.push_back({"Dirty stalls are the pauses that the kernel planned."});
    return section;
}

}  // namespace systoll
