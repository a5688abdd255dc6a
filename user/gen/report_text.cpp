#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "base/units.h"
#include "core/overview.h"
#include "gen/report.h"
#include "render/text_table.h"
#include "subjects/reclaim/report.h"

namespace systoll {
namespace {

using enum TextTable::Kind;
using enum Unit;

constexpr std::size_t kMostPoints = 20;
constexpr double kBarWidth = 30;

TextTable table_of(const std::string& name, std::initializer_list<const char*> numbers) {
    TextTable table;
    if (!name.empty()) table.add_column(name, kName);
    for (const char* heading : numbers) table.add_column(heading, kNumber);
    return table;
}

std::string summary(const WorkloadRun& run) {
    const WorkloadResult& result = run.result;
    const std::string bandwidth =
        result.bytes_per_op
            ? fmt::format(" ({}/s)", format_bytes(result.ops_per_second *
                                                  static_cast<double>(*result.bytes_per_op)))
            : "";
    return fmt::format("By its own count: {}, {} a second{}, {} each{}.",
                       plural(result.ops, "operation"), format_count(result.ops_per_second),
                       bandwidth, format_time(result.ns_per_op), run.trace ? " while traced" : "");
}

std::string size_text(Figure pages, const WorkloadResult& result) {
    return format_figure(in_bytes(pages, result.page_bytes), kBytes);
}

std::string residency_text(const Residency& cache, const WorkloadResult& result) {
    if (!cache.start_pages)
        return "Its files' share of the cache is unknown: the kernel tells only their owner.";
    const bool as_asked = cache.asked == "as-is" || cache.asked == cache.start();
    return fmt::format("It started {}{}: {} of its {} was cached, and {} at the end.",
                       cache.start(), as_asked ? "" : fmt::format(", NOT {}", cache.asked),
                       size_text(cache.start_pages, result), size_text(cache.pages, result),
                       size_text(cache.end_pages, result));
}

std::string per_operation_text(const WorkloadRun& run) {
    const PerOperation each = run.per_operation();
    std::string text =
        fmt::format("Each operation: {} syscall{}", format_figure(each.syscalls, kCount),
                    each.syscalls == 1 ? "" : "s");
    if (each.crossing_ns) {
        text +=
            fmt::format("; {} crossing, {} kernel, {} wait", format_figure(each.crossing_ns, kTime),
                        format_figure(each.kernel_ns, kTime), format_figure(each.wait_ns, kTime));
    }
    if (each.added_pages >= 0.005 || each.evicted_pages >= 0.005 || each.dropped_pages >= 0.005) {
        text += fmt::format(
            "; {} pages added, {} evicted, {} dropped", format_figure(each.added_pages, kCount),
            format_figure(each.evicted_pages, kCount), format_figure(each.dropped_pages, kCount));
    }
    return text + '.';
}

std::string latency_table(const WorkloadResult& result, std::size_t width) {
    TextTable table = table_of("OPERATION", {"COUNT", "MEAN", "P50", "P90", "P99", "MAX"});
    for (const Latency& latency : result.latencies) {
        const auto percentile = [&](double fraction) {
            return format_figure(latency.tally.percentile_ns(fraction), kTime);
        };
        table.add_row({latency.kind, format_figure(latency.tally.sums[SUM_COUNT], kCount),
                       format_time(latency.mean_ns()), percentile(0.5), percentile(0.9),
                       percentile(0.99), percentile(1)});
    }
    return table.empty() ? "" : '\n' + table.render(width);
}

// A group of one job that is listed would only repeat it.
std::string parts_table(const WorkloadResult& result, std::size_t width) {
    if (result.jobs < 2) return {};
    TextTable table =
        table_of("JOB", {"GROUP", "JOBS", "KIND", "COUNT", "PER-S", "BYTES/S", "P50", "P99"});
    const auto add = [&](const PartResult& part, const std::string& name) {
        for (std::size_t i = 0; i < part.kinds.size(); i++) {
            const auto& [count, bytes, p50_ns, p99_ns] = part.kinds.at(i);
            if (count == 0) continue;
            table.add_row({name, std::to_string(part.group), std::to_string(part.jobs),
                           PartResult::kKindNames.at(i), format_count(real(count)),
                           format_figure(ratio(1e9, count, part.duration_ns), kCount),
                           format_figure(ratio(1e9, bytes, part.duration_ns), kBytes),
                           time_text(p50_ns), time_text(p99_ns)});
        }
    };
    auto job = result.job_results.begin();
    for (const PartResult& group : result.groups) {
        for (; job != result.job_results.end() && job->group == group.group; ++job) {
            if (group.is_listed) add(*job, job->name);
        }
        if (!group.is_listed || group.jobs > 1) add(group, group.is_listed ? "(all)" : group.name);
    }
    return table.empty() ? "" : '\n' + table.render(width);
}

std::string checks_table(const WorkloadRun& run, std::size_t width) {
    TextTable table = table_of("SYSCALL", {"OWN COUNT", "TRACED"});
    for (const CallCheck& check : run.call_checks()) {
        table.add_row({call_label(check.call), format_exact(check.own),
                       check.traced ? format_exact(*check.traced) : "-"});
    }
    if (table.empty()) return {};
    const char* verdict = run.counts_agree() == true ? "Self-check: the counts agree.\n"
                                                     : "Self-check: THE COUNTS DIFFER.\n";
    return '\n' + table.render(width) + (run.counts_agree() ? verdict : "");
}

std::string series_table(const WorkloadRun& run, std::size_t width) {
    if (run.result.series.size() < 3) return {};
    const std::vector<SeriesPoint> points = condense(run.result.series, kMostPoints);
    const double fastest =
        std::ranges::max(points, {}, &SeriesPoint::ops_per_second).ops_per_second();
    TextTable table = run.trace ? table_of("", {"TIME", "CACHED", "EVICTED", "KSWAPD", "OPS/S"})
                                : table_of("", {"TIME", "OPS/S"});
    table.add_column("", kName);
    for (const SeriesPoint& point : points) {
        std::vector<std::string> cells{format_time(static_cast<double>(point.end_ns))};
        if (run.trace) {
            cells.insert(cells.end(), {size_text(point.cached_pages, run.result),
                                       size_text(point.evicted_pages, run.result),
                                       format_figure(point.kswapd_core_pct(), kPercent)});
        }
        cells.push_back(format_count(std::round(point.ops_per_second())));
        cells.emplace_back(
            fastest > 0 ? std::lround(kBarWidth * point.ops_per_second() / fastest) : 0, '#');
        table.add_row(cells);
    }
    return '\n' + table.render(width);
}

std::vector<std::string> sweep_cells(const SweepVariant& variant, double baseline) {
    const WorkloadRun& run = variant.middle_run();
    const PerOperation each = run.per_operation();
    const std::vector<double> rates = variant.throughputs();
    const double rate = run.result.ops_per_second;
    const bool has_spread = rates.size() > 1 && rate > 0;
    return {variant.value,
            format_count(rate),
            format_figure(
                has_spread ? Figure(100 * (rates.back() - rates.front()) / rate) : std::nullopt,
                kPercent),
            baseline > 0 ? fmt::format("{:.2f}x", rate / baseline) : "-",
            format_figure(each.syscalls, kCount),
            format_figure(each.crossing_ns, kTime),
            format_figure(each.kernel_ns, kTime),
            size_text(run.result.residency ? run.result.residency->growth_pages() : std::nullopt,
                      run.result),
            format_figure(run.trace && run.trace->of<ReclaimReport>()
                              ? run.trace->of<ReclaimReport>()->kswapd.core_pct
                              : std::nullopt,
                          kPercent)};
}

}  // namespace

std::string workload_text(const WorkloadRun& run, const TextLayout& layout) {
    const WorkloadResult& result = run.result;
    std::vector<std::string> lines{
        fmt::format("gen {}: {}, {}.", result.name, result.description, plural(result.jobs, "job")),
        summary(run)};
    if (result.failure) lines.emplace_back("The run was cut short by a failure.");
    if (result.ramp_ops > 0)
        lines.push_back(
            fmt::format("That leaves out {} in the ramp, which the syscalls below include.",
                        plural(result.ramp_ops, "operation")));
    if (result.residency) lines.push_back(residency_text(*result.residency, result));
    lines.push_back(per_operation_text(run));
    if (!run.trace) lines.push_back(counters_text(result.counters));
    std::string text;
    for (const std::string& line : lines) text += wrap(printable(line), layout.width, 2);
    text += parts_table(result, layout.width) + latency_table(result, layout.width) +
            checks_table(run, layout.width) + series_table(run, layout.width);
    return run.trace ? text + '\n' + interval_text(*run.trace, layout) : text;
}

std::string sweep_text(const Sweep& sweep, std::size_t width) {
    TextTable table = table_of(printable(sweep.option), {"OPS/S", "RANGE", "SPEED", "CALLS",
                                                         "CROSS", "KERNEL", "GROWTH", "KSWAPD"});
    std::vector<std::string> notes;
    Figure baseline;
    bool traced = false;
    for (const SweepVariant& variant : sweep.variants) {
        if (variant.unavailable)
            notes.push_back(fmt::format("{}: not run: {}.", variant.value, *variant.unavailable));
        if (variant.runs.empty()) continue;
        const WorkloadRun& run = variant.middle_run();
        baseline = baseline.value_or(run.result.ops_per_second);
        traced = run.trace.has_value();
        table.add_row(sweep_cells(variant, *baseline));
        notes.push_back(
            fmt::format("{}: {}; {}{}; {}.", variant.value, run.result.description,
                        plural(run.result.jobs, "job"),
                        run.result.residency ? "; started " + run.result.residency->start() : "",
                        plural(variant.runs.size(), "run")));
        if (std::ranges::any_of(variant.runs, [](const WorkloadRun& each) {
                return each.counts_agree() == false;
            })) {
            notes.push_back(variant.value + ": THE TRACER'S COUNTS DIFFER FROM THE WORKLOAD'S.");
        }
    }
    notes.push_back(
        fmt::format("Each row is the run with the middle throughput{}. RANGE spans the slowest and "
                    "fastest. CALLS, CROSS and KERNEL "
                    "are for one operation. GROWTH is that of the files' cached pages.",
                    traced ? ", which tracing lowers" : ""));
    std::string text = table.render(width) + '\n';
    for (const std::string& note : notes) text += wrap(printable(note), width, 2);
    return text;
}

}  // namespace systoll
