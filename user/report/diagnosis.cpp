#include "report/diagnosis.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/units.h"
#include "report/json_parts.h"
#include "report/table.h"
#include "report/text_parts.h"

namespace systoll {
namespace {

using enum Table::Kind;

constexpr std::size_t kFindingsShown = 5;

std::string percent(Figure figure) {
    return format_figure(figure, Unit::kPercent);
}

std::string what_if_text(const Interval& interval, const TextLayout& layout) {
    const std::optional<WhatIf>& what_if = interval.total.what_if;
    if (!what_if) return {};
    std::vector<const ProcessRow*> rows;
    for (const ProcessRow& row : interval.processes) {
        if (row.costs.slowdown_pct(false)) rows.push_back(&row);
    }
    Table table;
    table.add_column("PID", kNumber);
    table.add_column("COMMAND", kName);
    for (const char* heading : {"CPU", "TOLL", "SLOWER", "WITH-TRAPS"})
        table.add_column(heading, kNumber);
    for (const ProcessRow* row : first_rows(rows, layout)) {
        const Costs& costs = row->costs;
        table.add_row({row->id.text(), row->comm, time_text(costs.cpu_ns),
                       percent(costs.toll_pct()), percent(costs.slowdown_pct(false)),
                       percent(costs.slowdown_pct(true))});
    }
    const char* change = !what_if->is_change ? "" : what_if->crossing_ns < 0 ? " less" : " more";
    return '\n' + table.render(layout.width) +
           sentence(
               fmt::format(
                   "Predicted growth in CPU time if a crossing cost {}{}. WITH-TRAPS is if faults "
                   "and interrupts change as much, as they do under page-table isolation.",
                   format_time(std::abs(what_if->crossing_ns)),
                   std::string(change) + (interval.filtered ? " in the chosen calls alone" : "")),
               layout);
}

std::string callers_text(const InspectionReport& report, const TextLayout& layout) {
    if (!report.no_stacks.empty())
        return '\n' + sentence("No stacks: " + report.no_stacks + '.', layout);
    if (!report.has_stacks) return {};
    if (report.callers.empty())
        return "\nNo stack was sampled: the chosen calls took too little CPU time.\n";
    Table table;
    for (const char* heading : {"SHARE", "COST"}) table.add_column(heading, kNumber);
    for (const char* heading : {"COMMAND", "SYSCALL", "CALLER"}) table.add_column(heading, kName);
    for (const CallerRow& row : first_rows(report.callers, layout))
        table.add_row({percent(row.share_pct), time_text(row.cost_ns), row.comm,
                       call_label(row.call), row.caller});
    return '\n' + table.render(layout.width) +
           sentence(fmt::format("Callers are sampled by CPU cost. {} of the stacks were cut short "
                                "of their outermost frame.",
                                percent(report.cut_pct)),
                    layout);
}

std::string slow_calls_summary(const Interval& interval, std::size_t shown) {
    const InspectionReport& report = interval.inspection;
    std::string text = fmt::format("{} took {} or more{}", plural(report.slow_count, "call"),
                                   time_text(report.slow_ns),
                                   interval.coverage.is_estimated() ? " within the windows" : "");
    if (report.slow_count > shown && shown > 0)
        text += report.misses_slow_calls ? "; these are the slowest of those that were not lost"
                                         : "; these are the slowest";
    if (interval.total.longest_in_flight_ns >= report.slow_ns)
        text +=
            fmt::format(". Calls that have not returned are not listed; the oldest has taken {}",
                        time_text(interval.total.longest_in_flight_ns));
    return text + '.';
}

std::string slow_calls_text(const Interval& interval, const TextLayout& layout) {
    const InspectionReport& report = interval.inspection;
    if (!report.no_slow_calls.empty())
        return '\n' + sentence("No list of slow calls: " + report.no_slow_calls + '.', layout);
    if (report.slow_ns == 0) return {};
    Table table;
    for (const char* heading : {"AT", "TOOK", "BLOCK", "RUNQ", "STALL", "TID"})
        table.add_column(heading, kNumber);
    table.add_column("SYSCALL", kName);
    table.add_column("", kNote);
    const auto shown = first_rows(report.slow_calls, layout);
    for (const SlowCall& call : shown) {
        const std::string outcome =
            call.error != 0 ? ' ' + errno_name(static_cast<int>(call.error)) : "";
        const std::string object =
            call.object.empty() ? ""
                                : ' ' + clip_front(printable(call.object),
                                                   std::max<std::size_t>(layout.width, 80) - 60);
        table.add_row({time_text(call.at_ns), time_text(call.cost_ns), time_text(call.blocked_ns),
                       time_text(call.runnable_ns), time_text(call.stall_ns),
                       std::to_string(call.tid), call_label(call.call),
                       fmt::format("{}{}{}", call.comm, object, outcome)});
    }
    return '\n' + (table.empty() ? "" : table.render(layout.width)) +
           sentence(slow_calls_summary(interval, shown.size()), layout);
}

void write_stacks(JsonWriter& json, const InspectionReport& report) {
    json.field("cut_pct", report.cut_pct);
    json.key("callers").objects(report.callers, [&](const CallerRow& row) {
        json.field("comm", row.comm);
        json.field("syscall", call_label(row.call));
        json.field("function", row.caller);
        json.field("cost_ns", row.cost_ns);
        json.field("share_pct", row.share_pct);
    });
    json.key("folded").objects(report.stacks, [&](const auto& entry) {
        json.field("comm", entry.first.comm);
        json.field("syscall", call_label(entry.first.call));
        json.field("frames", entry.first.frames);
        json.field("cut", entry.first.cut);
        json.field("cost_ns", entry.second);
    });
}

void write_slow_call(JsonWriter& json, const SlowCall& call) {
    json.field("at_ns", call.at_ns);
    json.field("pid", call.pid);
    json.field("tid", call.tid);
    json.field("comm", call.comm);
    json.field("syscall", call_label(call.call));
    json.field("errno", call.error != 0 ? std::optional(errno_name(static_cast<int>(call.error)))
                                        : std::nullopt);
    json.field("cost_ns", call.cost_ns);
    json.field("blocked_ns", call.blocked_ns);
    json.field("runnable_ns", call.runnable_ns);
    json.field("stall_ns", call.stall_ns);
    json.field("fd", call.fd);
    json.field("object", call.fd ? std::optional(call.object) : std::nullopt);
}

}  // namespace

std::string findings_text(const Interval& interval, const TextLayout& layout) {
    const auto shown =
        first_rows(interval.findings, {layout.width, std::min(layout.top, kFindingsShown)});
    std::string text;
    for (const Finding& finding : shown)
        text += sentence(fmt::format("[{}] {}", finding.id, finding.text()), layout);
    if (shown.size() < interval.findings.size())
        text += fmt::format("and {} (--top 0 shows all)\n",
                            plural(interval.findings.size() - shown.size(), "more finding"));
    return text.empty() ? text : '\n' + text;
}

std::string inspection_text(const Interval& interval, const TextLayout& layout) {
    return what_if_text(interval, layout) + callers_text(interval.inspection, layout) +
           slow_calls_text(interval, layout);
}

std::string folded_stacks(const Inspection& inspection) {
    std::string text;
    for (const auto& [stack, cost_ns] : inspection.stacks) {
        std::string comm = printable(stack.comm);
        std::ranges::replace(comm, ';', ':');
        text += fmt::format("{};{}{};[{}] {}\n", comm, stack.cut ? "[cut short];" : "",
                            printable(stack.frames), call_label(stack.call), cost_ns);
    }
    return text;
}

void write_diagnosis(JsonWriter& json, const Interval& interval) {
    json.key("findings").objects(interval.findings, [&](const Finding& finding) {
        json.field("id", finding.id);
        json.field("text", finding.text());
        json.field("pid", finding.task.shown());
        json.field("comm", finding.comm);
        json.field("evidence", finding.evidence);
        json.field("remedy", finding.remedy);
        json.field("cost_ns", std::round(finding.cost_ns));
        json.field("gain_ns", whole(finding.gain_ns));
        json.field("gain_pct", finding.gain_pct);
    });
    if (const std::optional<WhatIf>& what_if = interval.total.what_if) {
        json.key("what_if").object([&] {
            json.field(what_if->is_change ? "crossing_change_ns" : "crossing_ns",
                       what_if->crossing_ns);
            json.field("slowdown_pct", interval.total.slowdown_pct(false));
        });
    }
    const InspectionReport& report = interval.inspection;
    if (report.has_stacks) json.key("stacks").object([&] { write_stacks(json, report); });
    if (report.slow_ns == 0) return;
    json.key("slow").object([&] {
        json.field("threshold_ns", report.slow_ns);
        json.field("count", report.slow_count);
        json.field("unlisted", report.unlisted);
        json.key("calls").objects(report.slow_calls,
                                  [&](const SlowCall& call) { write_slow_call(json, call); });
    });
}

}  // namespace systoll
