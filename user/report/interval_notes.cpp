// The sentences that open and close a report.
#include <fmt/core.h>

#include <algorithm>

#include "base/units.h"
#include "model/groups.h"
#include "report/text_parts.h"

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
    const std::string budget =
        fmt::format("the {:g}% budget ({} used)", coverage.budget_pct,
                    format_figure(interval.overhead.busiest_cpu_pct, Unit::kPercent));
    if (!interval.is_estimated()) return fmt::format("Exact, within {}.", budget);
    if (coverage.windows == 0)
        return fmt::format(
            "ESTIMATED: no window fell in this span, so its calls go to the next. Lengthen it, or "
            "raise {}.",
            budget);
    std::vector<std::string> seen;
    for (const auto& [group, key, text] : kGroups) {
        if (text != nullptr && coverage.is_estimated(group))
            seen.push_back(coverage_text(interval, group, text));
    }
    return fmt::format(
        "ESTIMATED to keep {}: {} saw {}. +- is a 95% error bar, and x3 means up to three times as "
        "many. A time with ? rests on under 30 calls. BLOCK is sampled. CPU, FAULTS, SWITCHES, "
        "READS and WRITES are exact.",
        budget, plural(coverage.windows, "window"), join(seen, ", "));
}

}  // namespace

std::string interval_headline(const Interval& interval) {
    const Costs& total = interval.total;
    std::string text =
        fmt::format("{}{} in {}", interval.coverage.is_estimated() ? "An estimated " : "",
                    plural(total.calls(), interval.filtered ? "selected syscall" : "syscall"),
                    format_time(static_cast<double>(interval.duration_ns)));
    if (total.calls() == 0) return text + '.';
    const std::string low = format_time(interval.calibration.crossing_low_ns);
    const std::string high = format_time(interval.calibration.crossing_high_ns);
    text += fmt::format(", at {} a crossing{}.",
                        format_time(total.sum(SUM_CROSSING_NS) / total.sum(SUM_COUNT)),
                        low == high ? "" : fmt::format(" ({} to {} as it drifted)", low, high));
    if (const Figure toll = total.toll_pct()) {
        text += fmt::format(" Toll: {} of {} CPU ({} measured, with the probes).",
                            format_percent(*toll), time_text(total.cpu_ns),
                            time_text(total.measured_cpu_ns));
    }
    return text;
}

std::vector<std::string> interval_footer(const Interval& interval) {
    const Overhead& overhead = interval.overhead;
    std::vector<std::string> lines{
        "CROSS is a calibrated estimate. Wait is BLOCK (asleep) + RUNQ (needing a CPU)."};
    lines.push_back(fmt::format(
        "Tracing cost, not in the figures above: about {} a syscall, {} in all{}; {} to other "
        "processes; {} in systoll.",
        format_time(interval.calibration.probe_ns), format_time(overhead.probe_ns),
        overhead.target_pct
            ? fmt::format(" ({} of the targets' CPU)", format_percent(*overhead.target_pct))
            : "",
        format_time(overhead.bystander_ns),
        format_time(static_cast<double>(overhead.self_cpu_ns))));
    if (interval.coverage.budget_pct > 0) lines.push_back(budget_text(interval));
    if (interval.calibration.other_tracer) {
        lines.emplace_back(
            "Another syscall tracer was attached: CROSS and the toll may include its cost.");
    }
    if (std::ranges::any_of(interval.processes, &ProcessRow::seccomp)) {
        lines.emplace_back(
            "Processes marked seccomp pay more than CROSS, unless systoll has the same filter.");
    }
    if (interval.misses_interrupts()) {
        lines.emplace_back(
            "INTERRUPTS is a lower bound: Hyper-V's timer and VMBus interrupts have no "
            "tracepoint.");
    }
    if (interval.lost_total() == 0) lines.emplace_back("Lost: nothing.");
    for (const Loss& loss : interval.losses) {
        if (loss.count > 0)
            lines.push_back(fmt::format("Lost: {} {}.", format_exact(loss.count), loss.meaning));
    }
    return lines;
}

}  // namespace systoll
