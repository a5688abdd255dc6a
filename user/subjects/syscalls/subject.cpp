// Syscalls, by program and by call. Calibration needs their probes, so trace/ loads those itself.
#include "core/subject.h"

#include <fmt/core.h>

#include "account/account.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "core/cost_tables.h"

namespace systoll {
namespace {

// For the short report.
constexpr std::size_t kAlwaysShownPrograms = 3;
constexpr double kNotableActiveShare = 0.01;

// The short report has no room for each row's notes, so it says the one that matters most.
void note_failures(const Interval& interval, Table& table) {
    const auto worst = std::ranges::max_element(
        interval.syscalls, {}, [](const SyscallRow& row) { return unusual_errors(row.costs); });
    if (worst == interval.syscalls.end() ||
        100 * unusual_errors(worst->costs) <= interval.total.calls())
        return;
    table.notes.push_back(
        {fmt::format("Errors in {}: {}.", call_label(worst->call), errno_summary(worst->costs)),
         Shown::kBriefly});
}

void note_unfinished(const Costs& total, Table& table) {
    if (total.unfinished_wait_ns < 100 * kMillisecond) return;
    table.notes.push_back(
        {fmt::format("{} in flight ({} of the wait).", format_exact(total.in_flight),
                     time_text(total.unfinished_wait_ns))});
}

Table programs_table(const Interval& interval) {
    const std::vector<const ProgramRow*> programs = programs_for_people(interval);
    Table table = program_layout(interval).over(programs).looking(
        {.title = "Programs", .shown = Shown::kBriefly});
    if (interval.has_chosen_sort || interval.filtered) return table;
    double active_ns = 0;
    for (const ProgramRow* program : programs) active_ns += program->costs().active_ns();
    std::vector<const void*>& brief = table.brief_rows.emplace();
    for (const ProgramRow* program : programs) {
        if (brief.size() < kAlwaysShownPrograms || program->trouble_ns > 0 ||
            program->costs().active_ns() > kNotableActiveShare * active_ns)
            brief.push_back(program);
    }
    return table;
}

// With the part of each call's wait that held a thread up.
Table syscalls_table(const Interval& interval) {
    std::map<Call, double> held_ns;
    for (const ProgramRow& program : interval.programs) {
        for (const Leaf& leaf : program.account->leaves()) {
            if (leaf.branch == Branch::kHeldUp) held_ns[leaf.call] += leaf.ns;
        }
    }
    return syscall_layout(interval)
        .add(Field::of_column("held_up_ns")
                 .keyed("")
                 .ranked(1)
                 .shown_if(interval.total.counts_waits),
             [held_ns](const SyscallRow& row) {
                 return held_ns.contains(row.call) ? held_ns.at(row.call) : 0;
             })
        .over(interval.syscalls)
        .at("syscalls")
        .looking({.title = "Syscalls", .shown = Shown::kBriefly});
}

void add_what_if(const Interval& interval, Section& section) {
    const WhatIf& what_if = *interval.total.what_if;
    const char* change = !what_if.is_change ? "" : what_if.crossing_ns < 0 ? " less" : " more";
    section.tables.front().notes.push_back(
        {fmt::format("SLOWER is the predicted growth in CPU time if a crossing cost {}{}{}. "
                     "WITH-TRAPS is if "
                     "faults and interrupts change as much, as they do under page-table isolation.",
                     format_time(std::abs(what_if.crossing_ns)), change,
                     interval.filtered ? " in the chosen calls alone" : ""),
         Shown::kAlways});
    section.tables.push_back(
        Layout<Costs>()
            .add(Field::json(what_if.is_change ? "crossing_change_ns" : "crossing_ns"),
                 [](const Costs& total) { return total.what_if->crossing_ns; })
            .add(Field::json("slowdown_pct"),
                 [](const Costs& total) { return total.slowdown_pct(false); })
            .record(interval.total)
            .at("what_if"));
}

class Syscalls final : public Subject {
public:
    Syscalls() : Subject({.group = GROUP_SYSCALLS}) {}

    [[nodiscard]] bool accepts(RowKey key) const override {
        return call_of(key) < CALL_COUNT && detail_of(key) == 0;
    }

    [[nodiscard]] Section publish(const Interval& interval) const override {
        const bool groups_any = interval.programs.size() < interval.processes.size();
        Section section{{
            programs_table(interval),
            program_layout(interval).over(interval.programs).at("programs"),
            syscalls_table(interval),
            process_layout(interval)
                .over(interval.processes)
                .at("processes")
                .looking(
                    {.title = "Processes", .shown = groups_any ? Shown::kInFull : Shown::kNever}),
            thread_layout(interval)
                .over(threads_of(interval))
                .looking({.title = "Threads", .shown = Shown::kAlways}),
        }};
        note_failures(interval, section.tables[2]);
        note_unfinished(interval.total, section.tables[2]);
        if (interval.total.what_if) add_what_if(interval, section);
        return section;
    }
};

}  // namespace

const Subject& syscalls_subject() {
    static const Syscalls subject;
    return subject;
}

}  // namespace systoll
