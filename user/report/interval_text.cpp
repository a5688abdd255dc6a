#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "base/text.h"
#include "base/units.h"
#include "model/columns.h"
#include "report/diagnosis.h"
#include "report/hypervisor.h"
#include "report/memory.h"
#include "report/table.h"
#include "report/text.h"
#include "report/text_parts.h"

namespace systoll {
namespace {

using Keys = std::vector<std::string_view>;

// One line of a table, before its figures are chosen.
struct Line {
    std::vector<std::string> labels;
    const Costs* costs;
    std::string remark;
};

struct Section {
    std::string noun;
    std::string nouns;
    std::vector<std::string> headings;
    Keys main_columns;
    Keys other_columns;  // in a second table, unless there is room beside the first
    std::vector<Line> lines;
    Keys trap_columns = {};  // NOLINT(readability-redundant-member-init): in a table of their own
};

constexpr std::size_t kRoomForOneTable = 140;

std::string errno_summary(const Costs& costs) {
    std::vector<ErrnoCount> counts = costs.errnos();
    std::ranges::sort(counts, std::greater{}, &ErrnoCount::count);
    std::vector<std::string> parts;
    parts.reserve(counts.size());
    for (const auto& [name, count] : counts) {
        parts.push_back(counts.size() == 1 ? name
                                           : fmt::format("{} {}", format_exact(count), name));
    }
    return join(parts, ", ");
}

std::string notes_on(const Line& line) {
    const Costs& costs = *line.costs;
    std::vector<std::string> notes{errno_summary(costs), line.remark};
    if (costs.restarts() > 0) notes.push_back(plural(costs.restarts(), "restart"));
    if (costs.in_flight > 0) {
        notes.push_back(fmt::format("{} in flight", costs.in_flight));
        if (costs.unfinished_wait_ns >= 1'000'000) {
            notes.back() += fmt::format(" ({} of the wait)", time_text(costs.unfinished_wait_ns));
        } else if (costs.longest_in_flight_ns >= 1'000'000) {
            notes.back() += fmt::format(
                " ({})", format_time(static_cast<double>(costs.longest_in_flight_ns.value_or(0))));
        }
    }
    std::erase(notes, "");
    return join(notes, "; ");
}

// With `only_telling`, lines that would show nothing but dashes and zeros are left out.
Table tabulate(const Section& section, std::span<const Line> lines, const Keys& keys, bool notes,
               bool only_telling) {
    Table table;
    for (const std::string& heading : section.headings) {
        table.add_column(heading, &heading == &section.headings.back() ? Table::Kind::kName
                                                                       : Table::Kind::kNumber);
    }
    for (const std::string_view key : keys)
        table.add_column(std::string(column(key).heading), Table::Kind::kNumber);
    if (notes) table.add_column("", Table::Kind::kNote);
    for (const Line& line : lines) {
        std::vector<std::string> cells = line.labels;
        bool telling = false;
        for (const std::string_view key : keys) {
            const Figure figure = column(key).read(*line.costs);
            telling |= figure > 0;
            cells.push_back(column(key).text(*line.costs));
        }
        if (notes) cells.push_back(notes_on(line));
        if (!only_telling || telling || !cells.back().empty()) table.add_row(cells);
    }
    return table;
}

std::string rest_of(const Section& section, std::span<const Line> hidden) {
    std::uint64_t calls = 0;
    std::uint64_t errors = 0;
    double cpu_ns = 0;
    for (const Line& line : hidden) {
        calls += line.costs->calls();
        errors += line.costs->tally.sums[SUM_ERRORS];
        cpu_ns += line.costs->cpu_cost_ns();
    }
    return fmt::format("and {}: {}, {}, {} (--top 0 shows all)",
                       plural(hidden.size(), "more " + section.noun, "more " + section.nouns),
                       plural(calls, "call"), plural(errors, "error"), format_time(cpu_ns));
}

std::string render(const Section& section, const TextLayout& layout) {
    if (section.lines.empty()) return {};
    const std::span<const Line> all = section.lines;
    const std::span<const Line> shown =
        all.first(layout.top == 0 ? all.size() : std::min(layout.top, all.size()));
    const bool wide = layout.width >= kRoomForOneTable;
    Keys keys = section.main_columns;
    // Windows never see a maximum, which leaves room for the error bar.
    if (all.front().costs->tally.estimated) {
        std::erase(keys, keys.back() == "max_ns" ? "max_ns" : "runnable_ns");
        keys.insert(keys.begin() + 1, "calls_error_pct");
    }
    if (wide) keys.insert(keys.end(), section.other_columns.begin(), section.other_columns.end());

    std::string text = '\n' + tabulate(section, shown, keys, wide, false).render(layout.width);
    if (shown.size() < all.size())
        text += wrap(rest_of(section, all.subspan(shown.size())), layout.width, 4);
    const Table others =
        wide ? Table() : tabulate(section, shown, section.other_columns, true, true);
    if (!others.empty()) text += '\n' + others.render(layout.width);
    if (section.trap_columns.empty()) return text;
    text +=
        '\n' + tabulate(section, shown, section.trap_columns, false, false).render(layout.width);
    if (const Costs& first = *all.front().costs; first.tally.estimated && first.counts_io) {
        const Keys exact{"reads", "writes", "read_bytes", "write_bytes"};
        const Table io = tabulate(section, shown, exact, false, false);
        text += '\n' + io.render(layout.width);
    }
    return text;
}

Section syscall_section(const Interval& interval) {
    Section section{"syscall",
                    "syscalls",
                    {"SYSCALL"},
                    {"calls", "calls_per_second", "crossing_ns", "kernel_ns", "blocked_ns",
                     "runnable_ns", "p50_ns", "p99_ns", "max_ns"},
                    {"bytes", "errors"},
                    {}};
    for (const SyscallRow& row : interval.syscalls) {
        const std::uint64_t untimed = row.costs.tally.sums[SUM_UNTIMED];
        const bool expected = untimed == 0 || row.costs.tally.estimated ||
                              (call_traits(row.call) & TRAIT_NO_RETURN) != 0;
        section.lines.push_back({{call_label(row.call)},
                                 &row.costs,
                                 expected ? "" : format_exact(untimed) + " untimed"});
    }
    return section;
}

Section task_section(const char* noun, const char* nouns, const char* id_heading) {
    return {noun,
            nouns,
            {id_heading, "COMMAND"},
            {"calls", "calls_per_second", "crossing_ns", "kernel_ns", "blocked_ns", "runnable_ns",
             "cpu_ns", "toll_pct"},
            {"p50_ns", "p99_ns", "max_ns", "bytes", "errors"},
            {},
            {"measured_cpu_ns", "faults", "major_faults", "switches", "preemptions", "interrupts"}};
}

Line task_line(const TaskRow& row, bool seccomp) {
    const std::string name =
        row.id.is_exited_group() ? fmt::format("{} x{}", row.comm, row.exits) : row.comm;
    return {{row.id.text(), name}, &row.costs, seccomp ? "seccomp" : ""};
}

Section process_section(const Interval& interval) {
    Section section = task_section("process", "processes", "PID");
    for (const ProcessRow& row : interval.processes)
        section.lines.push_back(task_line(row, row.seccomp));
    return section;
}

// Threads stand in the order of their processes.
Section thread_section(const Interval& interval) {
    Section section = task_section("thread", "threads", "TID");
    for (const ProcessRow& process : interval.processes) {
        for (const TaskRow& row : process.threads)
            section.lines.push_back(task_line(row, process.seccomp));
    }
    return section;
}

}  // namespace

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

std::string interval_text(const Interval& interval, const TextLayout& layout) {
    std::string text = wrap(interval_headline(interval), layout.width);
    text += render(syscall_section(interval), layout);
    text += render(process_section(interval), layout);
    text += render(thread_section(interval), layout);
    text += memory_text(interval, layout);
    text += hypervisor_text(interval.hypervisor, layout);
    text += inspection_text(interval, layout);
    if (interval.counters) text += '\n' + wrap(counters_text(*interval.counters), layout.width, 2);
    text += findings_text(interval, layout) + '\n';
    for (const std::string& line : interval_footer(interval)) text += wrap(line, layout.width, 2);
    return text;
}

}  // namespace systoll
