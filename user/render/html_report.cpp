#include <fmt/core.h>

#include <algorithm>
#include <ctime>

#include "base/units.h"
#include "core/cost_tables.h"
#include "core/overview.h"
#include "render/html.h"
#include "render/html_parts.h"

namespace systoll {
namespace {

constexpr std::size_t kMostFindings = 10;
constexpr std::size_t kDensities = 6;
constexpr std::size_t kLatencyCharts = 3;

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

std::string section_html(const Section& section) {
    std::string html;
    for (const Table& table : section.tables) {
        if (table.look.shown != Shown::kNever && !table.rows.empty())
            html += html_folded(std::string(table.look.title),
                                html_table(table) + notes_html(table.notes));
    }
    return html;
}

// Each span is drawn as a level stretch, and a gap between two as nothing.
template <typename Step, typename Read>
ChartSeries levels_of(std::string name, const std::vector<Step>& steps, const Read& level_of) {
    ChartSeries series{std::move(name), {}};
    for (const Step& step : steps) {
        const double level = level_of(step);
        const double start = (real(step.end_ns) - real(step.duration_ns)) / 1e9;
        if (!series.points.empty() && std::abs(start - series.points.back().first) > 1) {
            series.points.emplace_back(series.points.back().first, 0);
            series.points.emplace_back(start, 0);
        }
        series.points.emplace_back(start, level);
        series.points.emplace_back(real(step.end_ns) / 1e9, level);
    }
    return series;
}

// Of an amount, each second.
template <typename Step, typename Read>
ChartSeries series_of(std::string name, const std::vector<Step>& steps, const Read& amount_of) {
    return levels_of(std::move(name), steps, [&](const Step& step) {
        return amount_of(step) * 1e9 / std::max(1.0, real(step.duration_ns));
    });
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
    constexpr std::array<std::pair<const char*, const char*>, 5> kStates{{{"user", "own code"},
                                                                          {"kernel", "kernel"},
                                                                          {"crossing", "crossing"},
                                                                          {"held", "held up"},
                                                                          {"unknown", "unknown"}}};
    // Where each state's band ends.
    const auto tops_of = [](const Step& step) {
        const double calls_ns = std::min(step.cpu_ns, step.in_calls_ns);
        const double active_ns = step.cpu_ns + step.account.held_up_ns;
        return std::array{step.cpu_ns - calls_ns,
                          step.cpu_ns - std::min(calls_ns, real(step.calls.sums[SUM_CROSSING_NS])),
                          step.cpu_ns, active_ns, active_ns + step.account.unknown_ns};
    };
    std::vector<ChartSeries> bands;
    for (std::size_t i = kStates.size(); i-- > 0;) {
        bands.push_back(series_of(kStates.at(i).second, timeline.steps(),
                                  [&](const Step& step) { return tops_of(step).at(i) / 1e9; }));
        bands.back().state = kStates.at(i).first;
    }
    return time_chart("The account", bands, Unit::kCount, "threads", timeline.is_by_clock());
}

// Of the programs whose requests took the most time.
std::string latency_charts(const Timeline& timeline) {
    std::map<std::string, double> spent_ns;
    for (const Timeline::Step& step : timeline.steps()) {
        for (const auto& [program, times] : step.requests)
            spent_ns[program] += real(times.sums[SUM_SPENT_NS]);
    }
    std::vector<std::pair<std::string, double>> programs(spent_ns.begin(), spent_ns.end());
    std::ranges::sort(programs, std::greater{},
                      [](const auto& entry) { return std::tie(entry.second, entry.first); });
    std::string html;
    for (const auto& entry : first_of(programs, kLatencyCharts)) {
        const auto at = [&](const char* name, double fraction) {
            return levels_of(name, timeline.steps(), [&](const Timeline::Step& step) {
                const auto found = step.requests.find(entry.first);
                return found != step.requests.end()
                           ? found->second.percentile_ns(fraction).value_or(0)
                           : 0;
            });
        };
        html += time_chart("Latency of " + entry.first, {at("p99", 0.99), at("median", 0.5)},
                           Unit::kTime, "", timeline.is_by_clock());
    }
    return html;
}

std::string throughput_chart(const HtmlReport& report) {
    if (report.workload && !report.workload->series.empty())
        return time_chart("Throughput",
                          {series_of("", condense(report.workload->series, 160),
                                     [](const SeriesPoint& point) { return real(point.ops); })},
                          Unit::kCount, "operations a second");
    return time_chart(
        "Throughput",
        {series_of("", report.timeline.steps(),
                   [](const Timeline::Step& step) { return real(step.calls.sums[SUM_COUNT]); })},
        Unit::kCount, "syscalls a second", report.timeline.is_by_clock());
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

std::string answer_html(const Interval& trace) {
    std::string html = html_paragraph(headline(trace), "lead");
    if (trace.span) {
        for (const std::string& line : span_sentences(*trace.span)) html += html_paragraph(line);
    }
    for (const Finding& finding : first_of(trace.findings, kMostFindings))
        html += fmt::format(R"(<p class="warning"><b>[{}]</b> {}</p>)", escape_html(finding.id),
                            escape_html(finding.text()));
    html += html_paragraph(trace.findings.empty() ? no_findings_text(trace) : trace.summary);
    html += html_brief_table(program_layout(trace).over(programs_for_people(trace)));
    if (!trace.span) return html;
    for (const Table& table : span_section(*trace.span).tables) {
        if (table.look.shown >= Shown::kBriefly)
            html += html_section(std::string(table.look.title), html_brief_table(table));
    }
    return html;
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
    if (report.trace) html += answer_html(*report.trace);
    const Timeline& timeline = report.timeline;
    const std::string latencies = latency_charts(timeline);
    const std::string throughput = throughput_chart(report);
    html += html_section("Over time", charts(account_chart(timeline) +
                                             (latencies.empty() ? throughput : latencies)));
    std::string details;
    std::string notes;
    if (report.trace) {
        if (const Maybe<CodeLeaves>& code = report.trace->of<CodeLeaves>())
            html += html_section("Flame graph", flame_graph(*code));
        for (const Section& section : publish(*report.trace)) {
            for (const Table& table : section.tables) {
                if (!table.look.timeline.empty())
                    html += html_section(std::string(table.look.title), html_timelines(table));
            }
            details += section_html(section);
            notes += notes_html(section.all_notes());
        }
    }
    details += html_folded("More over time",
                           charts((latencies.empty() ? "" : throughput) + gauge_charts(timeline) +
                                  heat_map("Calls by cost", timeline)));
    details += html_folded("The time of each call", densities(report));
    html += html_section("Details", details) + html_section("How far to trust it", notes);
    return html_page("systoll: " + report.name, html);
}

}  // namespace systoll
