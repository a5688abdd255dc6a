#include "core/overview.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "base/units.h"
#include "core/cost_tables.h"
#include "core/full_tables.h"
#include "core/groups.h"
#include "core/subject.h"

namespace systoll {
namespace {

std::string coverage_text(const Interval& interval, probe_group group, const char* name) {
    const Figure error = interval.error_pct(group);
    return fmt::format("{} {} of the time ({})", name, format_percent(interval.coverage_pct(group)),
                       error ? fmt::format("+-{} in all", format_figure(error, Unit::kError))
                             : "windows caught nothing, so there may be more");
}

std::string budget_text(const Interval& interval) {
    const Coverage& coverage = interval.coverage;
    const std::string budget = fmt::format("the {:g}% budget ({} used)", coverage.budget_pct,
                                           percent_text(interval.overhead.busiest_cpu_pct));
    if (!interval.is_estimated()) return fmt::format("Exact, within {}.", budget);
    if (coverage.windows == 0)
        return fmt::format(
            "ESTIMATED: no window fell in this span, so its calls {}. Lengthen it, or raise {}.",
            coverage.is_put_off ? "go to the next" : "go by earlier ones", budget);
    return fmt::format("ESTIMATED to keep {}{}. +- is a 95% error bar, and ? marks a rough figure.",
                       budget,
                       coverage.is_estimated()
                           ? ", by counting " + coverage_text(interval, GROUP_SYSCALLS, "syscalls")
                           : "");
}

std::string windows_text(const Interval& interval) {
    std::vector<std::string> seen;
    for (const auto& [group, key, text] : kGroups) {
        if (text != nullptr && group != GROUP_SWITCHES && interval.coverage.is_estimated(group))
            seen.push_back(coverage_text(interval, group, text));
    }
    return fmt::format("{} saw {}.", plural(interval.coverage.windows, "window"), join(seen, ", "));
}

std::string crossing_text(const Interval& interval) {
    const Costs& total = interval.total;
    return fmt::format(
        "CROSS and the toll are estimates, at {} a crossing.",
        format_time(total.calls() > 0 ? total.sum(SUM_CROSSING_NS) / total.sum(SUM_COUNT)
                                      : interval.calibration.crossing_ns));
}

std::string terms_text(const Calibration& costs) {
    const std::string low = format_time(costs.crossing_low_ns);
    const std::string high = format_time(costs.crossing_high_ns);
    return (low == high ? "" : fmt::format("That drifted from {} to {}. ", low, high)) +
           "COST is CROSS + KERNEL. WAIT is BLOCK (asleep) + RUNQ (needing a CPU).";
}

std::string overhead_text(const Interval& interval) {
    const Overhead& overhead = interval.overhead;
    return fmt::format(
        "Tracing cost, not in the figures above but for MEASURED: about {} a syscall, {} in all{}; "
        "{} to other processes; {} in systoll.",
        format_time(interval.calibration.probe_ns), format_time(overhead.probe_ns),
        overhead.target_pct ? fmt::format(" ({} of the targets' {} of measured CPU)",
                                          format_percent(*overhead.target_pct),
                                          time_text(interval.total.measured_cpu_ns))
                            : "",
        format_time(overhead.bystander_ns), time_text(overhead.self_cpu_ns));
}

}  // namespace

std::string headline(const Interval& interval) {
    const Costs& total = interval.total;
    const std::string text =
        fmt::format("{}{} in {}", interval.coverage.is_estimated() ? "An estimated " : "",
                    plural(total.calls(), interval.filtered ? "selected syscall" : "syscall"),
                    time_text(interval.duration_ns));
    const Figure toll = total.toll_pct();
    if (total.calls() == 0 || !toll) return text + '.';
    return text +
           fmt::format(". Toll: {} of {} CPU.", format_percent(*toll), time_text(total.cpu_ns));
}

std::string no_findings_text(const Interval& interval) {
    return interval.summary + (interval.filtered ? " No findings among the selected syscalls."
                               : interval.summary.empty() ? " No findings."
                                                          : " No findings beyond that.");
}

Table findings_table(const Interval& interval) {
    using enum Field::Kind;
    Layout<Finding> layout;
    layout.add(Field::pid(), [](const Finding& row) { return row.program.sum->id; })
        .add(Field::name("program", "PROGRAM", "The program at fault."),
             [](const Finding& row) { return row.program.name; })
        .add(Field::json("comm"), [](const Finding& row) { return row.program.sum->comm; })
        .add(Field::json("processes"), [](const Finding& row) { return row.program.processes; });
    add_cgroup_labels(layout, [](const Finding& row) { return row.program.sum; });
    return layout
        .add(Field::name("id", "FINDING", "What is wrong. The selected one is explained below."),
             &Finding::id)
        .add(Field::figure("cost_ns", "COST", "The active time that it explains.", Unit::kTime),
             [](const Finding& row) { return whole(row.cost_ns); })
        .add(Field::figure("share_pct", "SHARE", "That time, as a share of the program's.",
                           Unit::kPercent),
             &Finding::share_pct)
        .add(Field::json("gain_pct"), &Finding::gain_pct)
        .add(Field::json("gain_low_pct"),
             [](const Finding& row) { return row.gain ? Figure(row.gain->low_pct) : std::nullopt; })
        .add(
            Field::json("gain_high_pct"),
            [](const Finding& row) { return row.gain ? Figure(row.gain->high_pct) : std::nullopt; })
        .add(Field::json("gain_of"),
             [](const Finding& row) {
                 return row.gain ? to_value(row.gain->is_of_wall ? "wall" : "cpu") : Value();
             })
        .add(Field::json("gain_ns"), [](const Finding& row) { return whole(row.gain_ns); })
        .add(Field::json("request_gain_ns"),
             [](const Finding& row) { return whole(row.request_gain_ns); })
        .add(Field::json("tail_gain_ns"),
             [](const Finding& row) { return whole(row.tail_gain_ns); })
        .add(Field::json("object"), [](const Finding& row) { return unless_empty(row.object); })
        .add(Field::json("evidence"), &Finding::evidence)
        .add(Field::json("remedy"), &Finding::remedy)
        .add(Field::name("text", "TEXT", "", kNote), &Finding::text)
        .over(interval.findings)
        .at("findings")
        .looking({.sorted_by = "COST", .when_empty = "Nothing stands out in this span."});
}

std::string counters_text(const PerfCounts& counters) {
    std::vector<std::string> parts;
    if (counters.task_clock_ns)
        parts.push_back(format_time(*counters.task_clock_ns) + " task clock");
    if (counters.cycles) parts.push_back(format_count(*counters.cycles) + " cycles");
    if (counters.instructions)
        parts.push_back(format_count(*counters.instructions) + " instructions");
    if (!counters.unavailable.empty()) parts.push_back(counters.unavailable);
    return "Counters: " + join(parts, "; ") + '.';
}

Table counters_record(const PerfCounts& counters) {
    return Layout<PerfCounts>()
        .add(Field::json("task_clock_ns"), &PerfCounts::task_clock_ns)
        .add(Field::json("cycles"), &PerfCounts::cycles)
        .add(Field::json("instructions"), &PerfCounts::instructions)
        .add(Field::json("unavailable"),
             [](const PerfCounts& row) { return unless_empty(row.unavailable); })
        .record(counters)
        .at("counters");
}

std::vector<Note> trust_notes(const Interval& interval) {
    using enum Shown;
    std::vector<Note> notes;
    if (interval.counters) notes.push_back({counters_text(*interval.counters)});
    notes.push_back({crossing_text(interval), kAlways});
    notes.push_back({terms_text(interval.calibration)});
    notes.push_back({overhead_text(interval)});
    if (interval.coverage.budget_pct > 0) notes.push_back({budget_text(interval), kAlways});
    if (interval.is_estimated() && interval.coverage.windows > 0)
        notes.push_back({windows_text(interval)});
    if (interval.coverage.is_estimated())
        notes.push_back({"CPU, FAULTS, SWITCHES, READS and WRITES are exact."});
    if (interval.calibration.other_tracer)
        notes.push_back(
            {"Another syscall tracer was attached: CROSS and the toll may include its cost.",
             kAlways});
    if (std::ranges::any_of(interval.processes, &ProcessRow::seccomp))
        notes.push_back(
            {"Processes marked seccomp pay more than CROSS, unless systoll has the same filter."});
    if (interval.lost_total() == 0) notes.push_back({"Lost: nothing."});
    for (const Loss& loss : interval.losses) {
        if (loss.count > 0)
            notes.push_back(
                {fmt::format("Lost: {} {}.", format_exact(loss.count), loss.meaning), kAlways});
    }
    if (ran_out_of_room(interval))
        notes.push_back({"The tables were full: trace with a larger --max-threads.", kAlways});
    return notes;
}

std::vector<Section> publish(const Interval& interval) {
    std::vector<Section> sections;
    if (interval.span) sections.push_back(span_section(*interval.span));
    for (const int place : {0, 1, 2}) {
        for (const Subject* subject : subjects()) {
            const bool leads = subject == subjects().front() || subject->about.leads;
            if (place != (leads ? 0 : subject->about.follows_syscalls ? 1 : 2)) continue;
            sections.push_back(subject->publish(interval));
            sections.back().has_evidence = !interval.findings.empty() &&
                                           !subject->about.tab.empty() &&
                                           subject->about.tab == interval.findings[0].tab;
        }
    }
    sections.push_back({trust_records(interval), trust_notes(interval)});
    sections.back().tables.push_back(findings_table(interval));
    return sections;
}

}  // namespace systoll
