#include "subjects/inspect/tables.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"

namespace systoll {
namespace {

Field syscall_field() {
    return Field::name("syscall", "SYSCALL", "The call.");
}

void add_stacks(const InspectionReport& report, Section& section) {
    using Folded = std::pair<const Stack, std::uint64_t>;
    const bool held = report.weighs_held;
    Table callers =
        Layout<CallerRow>()
            .add(Field::figure("share_pct", "SHARE", "Of the sampled time.", Unit::kPercent),
                 &CallerRow::share_pct)
            .add(Field::figure("cost_ns", held ? "HELD" : "COST",
                               "The time that its samples stand for.", Unit::kTime),
                 &CallerRow::cost_ns)
            .add(Field::command(), &CallerRow::comm)
            .add(syscall_field(), [](const CallerRow& row) { return call_label(row.call); })
            .add(Field::name("function", "CALLER",
                             "The innermost function that is the program's own."),
                 &CallerRow::caller)
            .over(report.callers)
            .at("stacks.callers")
            .looking({.title = "Callers", .shown = Shown::kAlways});
    callers.notes.push_back(
        {fmt::format("Callers are sampled by {}. {} of the stacks were "
                     "cut short of their outermost frame.",
                     held ? "time held up" : "CPU cost", percent_text(report.cut_pct)),
         Shown::kAlways});
    if (report.callers.empty())
        section.notes.push_back(
            {held ? "No stack was sampled: no call that was held up has returned."
                  : "No stack was sampled: the chosen calls took too little CPU time.",
             Shown::kAlways});
    section.tables.push_back(std::move(callers));
    section.tables.push_back(
        Layout<InspectionReport>()
            .add(Field::json("cut_pct"), &InspectionReport::cut_pct)
            .add(Field::json("weight"),
                 [](const InspectionReport& all) { return all.weighs_held ? "held" : "cost"; })
            .record(report)
            .at("stacks"));
    section.tables.push_back(
        Layout<Folded>()
            .add(Field::json("comm"), [](const Folded& row) { return row.first.comm; })
            .add(Field::json("syscall"),
                 [](const Folded& row) { return call_label(row.first.call); })
            .add(Field::json("frames"), [](const Folded& row) { return row.first.frames; })
            .add(Field::json("cut"), [](const Folded& row) { return row.first.cut; })
            .add(Field::json("cost_ns"), &Folded::second)
            .over(report.stacks)
            .at("stacks.folded"));
}

std::string error_of(const SlowCall& call) {
    return call.error != 0 ? errno_name(static_cast<int>(call.error)) : "";
}

std::string slow_calls_summary(const Interval& interval, const InspectionReport& report) {
    std::string text = fmt::format("{} took {} or more{}", plural(report.slow_count, "call"),
                                   time_text(report.slow_ns),
                                   interval.coverage.is_estimated() ? " within the windows" : "");
    if (report.slow_count > 1 && !report.slow_calls.empty())
        text += report.misses_slow_calls ? "; these are the slowest of those that were not lost"
                                         : "; these are the slowest";
    if (const auto idle = std::ranges::count_if(report.slow_calls, &SlowCall::was_idle); idle > 0)
        text += fmt::format(". {} only waited for work or a timer, and come last", idle);
    if (interval.total.longest_in_flight_ns >= report.slow_ns)
        text +=
            fmt::format(". Calls that have not returned are not listed; the oldest has taken {}",
                        time_text(interval.total.longest_in_flight_ns));
    return text + '.';
}

void add_slow_calls(const Interval& interval, const InspectionReport& report, Section& section) {
    using enum Field::Kind;
    const auto time = [](const char* key, const char* heading, const char* help) {
        return Field::figure(key, heading, help, Unit::kTime);
    };
    section.tables.push_back(
        Layout<SlowCall>()
            .add(time("at_ns", "AT", "When it began, since tracing did."), &SlowCall::at_ns)
            .add(time("cost_ns", "TOOK", "Its whole cost."), &SlowCall::cost_ns)
            .add(Field::of_column("blocked_ns"), &SlowCall::blocked_ns)
            .add(Field::of_column("runnable_ns"), &SlowCall::runnable_ns)
            .add(time("stall_ns", "STALL", "The part of it in memory stalls."), &SlowCall::stall_ns)
            .add(Field::name("", "TID", "The thread.", kId),
                 [](const SlowCall& call) { return std::to_string(call.tid); })
            .add(syscall_field(), [](const SlowCall& call) { return call_label(call.call); })
            .add(Field::name("", "WHO, AND ON WHAT",
                             "The thread's name, the file or socket, and the error.", kNote),
                 [](const SlowCall& call) {
                     std::vector words{call.comm, call.object, error_of(call)};
                     std::erase(words, "");
                     return join(words, " ");
                 })
            .add(Field::json("pid"), &SlowCall::pid)
            .add(Field::json("tid"), &SlowCall::tid)
            .add(Field::json("comm"), &SlowCall::comm)
            .add(Field::json("errno"),
                 [](const SlowCall& call) { return unless_empty(error_of(call)); })
            .add(Field::json("fd"), &SlowCall::fd)
            .add(Field::json("object"),
                 [](const SlowCall& call) { return call.fd ? Value(call.object) : Value(); })
            .add(Field::json("idle"), &SlowCall::was_idle)
            .over(report.slow_calls)
            .at("slow.calls")
            .looking({.title = "Slow calls", .shown = Shown::kAlways}));
    section.tables.push_back(Layout<InspectionReport>()
                                 .add(Field::json("threshold_ns"), &InspectionReport::slow_ns)
                                 .add(Field::json("count"), &InspectionReport::slow_count)
                                 .add(Field::json("unlisted"), &InspectionReport::unlisted)
                                 .record(report)
                                 .at("slow"));
    section.notes.push_back({slow_calls_summary(interval, report), Shown::kAlways});
}

}  // namespace

Section inspection_section(const Interval& interval, const InspectionReport& report) {
    Section section;
    if (report.has_stacks) add_stacks(report, section);
    if (report.slow_ns > 0) add_slow_calls(interval, report, section);
    section.absences = {{"stacks", "", "stacks", report.no_stacks, Shown::kAlways},
                        {"slow", "", "list of slow calls", report.no_slow_calls, Shown::kAlways}};
    return section;
}

}  // namespace systoll
