#include <fmt/core.h>

#include <algorithm>
#include <ctime>

#include "base/units.h"
#include "core/overview.h"
#include "render/html.h"
#include "render/html_parts.h"

namespace systoll {
namespace {

constexpr std::size_t kMostFindings = 10;
constexpr std::size_t kDensities = 6;

template <typename T>
std::span<const T> first_of(const std::vector<T>& items, std::size_t most) {
    return std::span(items).first(std::min(most, items.size()));
}

std::string charts(const std::string& figures_html) {
    return figures_html.empty() ? "" : "<div class=\"charts\">\n" + figures_html + "</div>";
}

std::string describe(const RecordingHeader& header) {
    const Host& host = header.host;
    const auto started = static_cast<std::time_t>(header.started_unix_s);
    std::tm parts{};
    std::array<char, 32> when{};
    if (gmtime_r(&started, &parts) != nullptr)
        (void)std::strftime(when.data(), when.size(), "%F %T UTC", &parts);
    return fmt::format("{}. Linux {} on {} of {}; hypervisor {}; clocksource {}; PTI {}.",
                       when.data(), host.kernel, plural(host.cpus, "CPU"),
                       host.cpu.value_or("unknown type"), host.hypervisor.value_or("unknown"),
                       host.clocksource.value_or("unknown"),
                       host.pti ? (*host.pti ? "on" : "off") : "unknown");
}

std::string notes_html(const std::vector<Note>& notes) {
    std::string html;
    for (const Note& note : notes)
        html += note.shown != Shown::kNever ? html_paragraph(note.text, "faint") : "";
    return html;
}

// Nothing if it has no table. Its notes then belong with the others at the end.
std::string section_html(const Section& section) {
    std::string html;
    for (const Table& table : section.tables) {
        if (table.look.shown != Shown::kNever && !table.rows.empty())
            html += html_section(std::string(table.look.title),
                                 html_table(table) + notes_html(table.notes));
    }
    return html.empty() ? html : html + notes_html(section.all_notes());
}

// Each span is drawn as a level stretch, and a gap between two as nothing.
template <typename Step, typename Read>
ChartSeries series_of(std::string name, const std::vector<Step>& steps, const Read& amount_of) {
    ChartSeries series{std::move(name), {}};
    for (const Step& step : steps) {
        const double rate = amount_of(step) * 1e9 / std::max(1.0, real(step.duration_ns));
        const double start = (real(step.end_ns) - real(step.duration_ns)) / 1e9;
        if (!series.points.empty() && std::abs(start - series.points.back().first) > 1) {
            series.points.emplace_back(series.points.back().first, 0);
            series.points.emplace_back(start, 0);
        }
        series.points.emplace_back(start, rate);
        series.points.emplace_back(real(step.end_ns) / 1e9, rate);
    }
    return series;
}

// One chart for each run of gauges that share one.
std::string gauge_charts(const Timeline& timeline) {
    const std::vector<Timeline::Step>& steps = timeline.steps();
    std::string html;
    std::vector<ChartSeries> series;
    const std::span<const Gauge> gauges =
        steps.empty() ? std::span<const Gauge>() : steps[0].gauges;
    for (std::size_t i = 0; i < gauges.size(); i++) {
        const Gauge& gauge = gauges[i];
        if (!gauge.amount) continue;
        const bool is_share = gauge.unit == Unit::kPercent;
        const bool is_data = gauge.unit == Unit::kBytes;
        const double scale = is_share ? 1e-7 : is_data ? 0x1p-20 : 1;
        series.push_back(series_of(
            std::string(gauge.label), steps,
            [&](const Timeline::Step& step) { return scale * step.gauges[i].amount.value_or(0); }));
        if (i + 1 < gauges.size() && gauges[i + 1].chart == gauge.chart) continue;
        html += time_chart(std::string(gauge.chart), std::exchange(series, {}),
                           is_share ? Unit::kPercent : Unit::kCount,
                           is_share  ? "% of a core"
                           : is_data ? "MiB a second"
                                     : "each second",
                           timeline.is_by_clock());
    }
    return html;
}

// Idle time is left out: on most hosts it would flatten the rest.
std::string account_chart(const Timeline& timeline) {
    using Step = Timeline::Step;
    const auto part = [&](const char* name, double (*read)(const Step&)) {
        return series_of(name, timeline.steps(),
                         [&](const Step& step) { return read(step) / 1e9; });
    };
    return time_chart(
        "The account",
        {part("on a CPU", [](const Step& step) { return step.cpu_ns; }),
         part("of that, in calls", [](const Step& step) { return step.in_calls_ns; }),
         part("held up", [](const Step& step) { return step.account.held_up_ns; }),
         part("unknown wait", [](const Step& step) { return step.account.unknown_ns; })},
        Unit::kCount, "threads", timeline.is_by_clock());
}

std::string over_time(const HtmlReport& report) {
    using Step = Timeline::Step;
    const std::vector<Step>& steps = report.timeline.steps();
    std::string html = account_chart(report.timeline);
    if (report.workload && !report.workload->series.empty()) {
        html += time_chart("Throughput",
                           {series_of("", condense(report.workload->series, 160),
                                      [](const SeriesPoint& point) { return real(point.ops); })},
                           Unit::kCount, "operations a second");
    } else {
        html += time_chart(
            "Throughput",
            {series_of("", steps,
                       [](const Step& step) { return real(step.calls.sums[SUM_COUNT]); })},
            Unit::kCount, "syscalls a second", report.timeline.is_by_clock());
    }
    html += gauge_charts(report.timeline);
    return charts(html + heat_map("Calls by cost", report.timeline));
}

std::string densities(const HtmlReport& report) {
    std::string html;
    if (report.workload) {
        for (const Latency& latency : report.workload->latencies)
            html +=
                density_chart(latency.kind + ", as the workload timed it", {{"", &latency.tally}});
    }
    if (report.trace) {
        for (const SyscallRow& row : first_of(report.trace->syscalls, kDensities))
            html += density_chart(call_label(row.call), {{"", &row.costs.tally}});
    }
    return charts(html);
}

}  // namespace

std::string report_html(const HtmlReport& report) {
    std::string html = html_paragraph(describe(report.header), "faint");
    if (report.warning) html += html_paragraph(*report.warning, "warning");
    if (report.workload) {
        html += html_paragraph(fmt::format("{}: {}, {} a second.", report.workload->description,
                                           plural(report.workload->ops, "operation"),
                                           format_count(report.workload->ops_per_second)),
                               "lead");
    }
    std::string notes;
    const bool is_history = report.timeline.is_by_clock();
    if (report.trace) {
        if (report.trace->span) {
            for (const std::string& line : span_sentences(*report.trace->span))
                html += html_paragraph(line);
        }
        html += html_paragraph(headline(*report.trace), "lead");
        std::string findings;
        for (const Finding& finding : first_of(report.trace->findings, kMostFindings))
            findings +=
                html_paragraph(fmt::format("[{}] {}", finding.id, finding.text()), "warning");
        findings += html_paragraph(findings.empty() ? no_findings_text(*report.trace)
                                                    : report.trace->summary);
        html += html_section("Findings", findings);
        if (is_history) html += html_section("Over time", over_time(report));
        if (const Maybe<CodeLeaves>& code = report.trace->of<CodeLeaves>())
            html += html_section("Flame graph", flame_graph(*code));
        for (const Section& section : publish(*report.trace)) {
            const std::string tables = section_html(section);
            html += tables;
            if (tables.empty()) notes += notes_html(section.all_notes());
        }
    }
    if (!is_history) html += html_section("Over time", over_time(report));
    html += html_section("Latency", densities(report));
    html += html_section("How far to trust it", notes);
    return html_page("systoll: " + report.name, html);
}

}  // namespace systoll
