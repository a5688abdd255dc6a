#include <fmt/core.h>

#include <algorithm>
#include <ctime>

#include "base/units.h"
#include "report/html.h"
#include "report/html_parts.h"
#include "report/text_parts.h"

namespace systoll {
namespace {

constexpr TextLayout kRows{0, 500};
constexpr std::size_t kDensities = 6;

using Keys = std::vector<std::string_view>;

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

// Its length is the row's CPU cost, against the dearest row's.
HtmlCell cost_bar(const Costs& costs, double most_ns) {
    const auto width = [&](double ns) { return most_ns > 0 ? 100 * ns / most_ns : 0; };
    return {
        fmt::format(
            R"(<span class="bar"><i class="crossing" style="width:{:.1f}%"></i><i class="kernel" style="width:{:.1f}%"></i></span>)",
            width(costs.sum(SUM_CROSSING_NS)), width(costs.kernel_ns().value_or(0))),
        costs.cpu_cost_ns()};
}

template <typename Row, typename Labels>
std::string cost_table(HtmlTable table, const std::vector<Row>& rows, Keys keys,
                       const Labels& labels_of) {
    if (rows.empty()) return {};
    if (rows[0].costs.what_if && std::is_same_v<Row, ProcessRow>) keys.emplace_back("slowdown_pct");
    if (rows[0].costs.tally.estimated) keys.insert(keys.begin() + 1, "calls_error_pct");
    table.add_column("CPU COST", column("cpu_cost_ns").help, false);
    for (const std::string_view key : keys)
        table.add_column(column(key).heading, column(key).help, false);
    double most_ns = 0;
    for (const Row& row : rows) most_ns = std::max(most_ns, row.costs.cpu_cost_ns());
    for (const Row& row : first_rows(rows, kRows)) {
        std::vector<HtmlCell> cells = labels_of(row);
        cells.push_back(cost_bar(row.costs, most_ns));
        for (const std::string_view key : keys)
            cells.push_back(
                {column(key).text(row.costs), column(key).read(row.costs).value_or(-1)});
        table.add_row(cells);
    }
    return table.render() + (rows.size() > kRows.top
                                 ? html_paragraph(fmt::format("{} more are in the JSON report.",
                                                              rows.size() - kRows.top),
                                                  "faint")
                                 : "");
}

std::string syscall_table(const Interval& trace) {
    HtmlTable table;
    table.add_column("SYSCALL", "", true);
    const std::string html = cost_table(
        table, trace.syscalls,
        {"calls", "calls_per_second", "crossing_ns", "kernel_ns", "blocked_ns", "runnable_ns",
         "p50_ns", "p99_ns", "max_ns", "bytes", "errors"},
        [](const SyscallRow& row) { return std::vector{text_cell(call_label(row.call))}; });
    return html.empty()
               ? ""
               : R"(<p class="faint">CPU cost:<span class="key crossing"></span>crossing<span class="key kernel"></span>kernel</p>)" +
                     html;
}

std::string process_table(const Interval& trace) {
    HtmlTable table;
    table.add_column("PID", "", false);
    table.add_column("COMMAND", "", true);
    return cost_table(table, trace.processes,
                      {"calls", "crossing_ns", "kernel_ns", "wait_ns", "cpu_ns", "measured_cpu_ns",
                       "toll_pct", "faults", "switches", "added_pages", "stall_ns"},
                      [](const ProcessRow& row) {
                          return std::vector{HtmlCell{row.id.text(), row.id.id},
                                             text_cell(row.comm)};
                      });
}

std::string file_table(const CacheReport& cache) {
    HtmlTable table;
    table.add_column("FILE", "", true);
    for (const char* key :
         {"added_pages", "evicted_pages", "dropped_pages", "dirtied_pages", "refaulted_pages"})
        table.add_column(column(key).heading, column(key).help, false);
    const auto add = [&](const std::string& path, const PageCounts& pages) {
        std::vector cells{text_cell(path)};
        for (const page_counter counter :
             {PAGES_ADDED, PAGES_EVICTED, PAGES_DROPPED, PAGES_DIRTIED})
            cells.push_back(figure_cell(cache.bytes(pages[counter]), Unit::kBytes));
        cells.push_back(figure_cell(cache.bytes(cache.refaults_in(pages)), Unit::kBytes));
        table.add_row(cells);
    };
    for (const FileSample& file : cache.files.rows) add(file.path, file.pages);
    if (cache.files.other.weight() > 0) add(std::string(kOtherRow), cache.files.other);
    return table.render();
}

// Each span is drawn as a level stretch.
template <typename Step, typename Read>
ChartSeries series_of(std::string name, const std::vector<Step>& steps, const Read& amount_of) {
    ChartSeries series{std::move(name), {}};
    for (const Step& step : steps) {
        const double rate = amount_of(step) * 1e9 / std::max(1.0, real(step.duration_ns));
        series.points.emplace_back((real(step.end_ns) - real(step.duration_ns)) / 1e9, rate);
        series.points.emplace_back(real(step.end_ns) / 1e9, rate);
    }
    return series;
}

std::string over_time(const HtmlReport& report) {
    using Step = Timeline::Step;
    const std::vector<Step>& steps = report.timeline.steps();
    std::string html;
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
            Unit::kCount, "syscalls a second");
    }
    if (report.trace && report.trace->reclaim)
        html += time_chart(
            "kswapd CPU",
            {series_of("", steps, [](const Step& step) { return real(step.kswapd_cpu_ns) / 1e7; })},
            Unit::kPercent, "% of a core");
    if (report.trace && report.trace->cache) {
        const auto pages = [&](const char* name, page_counter counter) {
            return series_of(name, steps, [&](const Step& step) {
                return *report.trace->cache->bytes(step.host_pages[counter]) / 0x1p20;
            });
        };
        html += time_chart("The host's page cache",
                           {pages("added", PAGES_ADDED), pages("evicted", PAGES_EVICTED),
                            pages("dropped", PAGES_DROPPED)},
                           Unit::kCount, "MiB a second");
    }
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
        for (const SyscallRow& row : first_rows(report.trace->syscalls, {0, kDensities}))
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
    if (report.trace) {
        html += html_paragraph(interval_headline(*report.trace), "lead");
        std::string findings;
        for (const Finding& finding : first_rows(report.trace->findings, {0, 10}))
            findings +=
                html_paragraph(fmt::format("[{}] {}", finding.id, finding.text()), "warning");
        html += html_section("Findings", findings);
        html += html_section("Cost by syscall", syscall_table(*report.trace));
        html += html_section("Cost by process", process_table(*report.trace));
    }
    html += html_section("Over time", over_time(report));
    html += html_section("Latency", densities(report));
    if (report.trace) {
        if (report.trace->cache)
            html += html_section("Page cache by file", file_table(*report.trace->cache.data));
        std::string notes;
        for (const std::string& line : interval_footer(*report.trace))
            notes += html_paragraph(line, "faint");
        html += html_section("How far to trust it", notes);
    }
    return html_page("systoll: " + report.name, html);
}

}  // namespace systoll
