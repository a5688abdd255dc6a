#include "core/cost_tables.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "core/columns.h"
#include "core/programs.h"

namespace systoll {
namespace {

using enum Field::Kind;

constexpr int kHidden = -1;
constexpr double kLargePart = 0.2;

// The columns that people see, in their order, with their ranks. The rest are only in JSON.
std::vector<std::pair<std::string_view, int>> ranks_for(const Interval& interval, bool of_tasks) {
    const bool estimated = interval.coverage.is_estimated();
    const int if_estimated = estimated ? 12 : kHidden;
    const int minor_for_tasks = of_tasks ? 1 : 0;
    // The account says more of a task than the sum of its waits does.
    const bool has_account = of_tasks && interval.total.counts_waits;
    // These two keep their place on a narrow screen once they are a large part of some program.
    const auto matters = [&](const auto& part_of) {
        return std::ranges::any_of(interval.programs, [&](const ProgramRow& program) {
            return part_of(program.costs()) >=
                   kLargePart * std::max(program.costs().active_ns(), real(interval.duration_ns));
        });
    };
    const bool has_other = matters([](const Costs& costs) { return costs.other_kernel_ns(); });
    const bool has_unknown = matters(
        [](const Costs& costs) { return costs.account.value_or(AccountSums{}).unknown_ns; });
    return {
        {"calls", 1 + minor_for_tasks},
        {"calls_per_second", interval.total.what_if ? 2 : minor_for_tasks},
        {"calls_error_pct", estimated ? minor_for_tasks : kHidden},
        {"cpu_cost_ns", 2 * minor_for_tasks},
        {"crossing_ns", of_tasks ? 3 : 1},
        {"kernel_ns", of_tasks ? 3 : 1},
        {"other_kernel_ns", !interval.total.samples_ticks ? kHidden
                            : has_other                   ? 1
                                                          : 5},
        {"wait_ns", has_account ? 6 : 1},
        {"held_up_ns", has_account ? 1 : kHidden},
        {"idle_ns", has_account ? 4 : kHidden},
        {"unknown_ns", !has_account  ? kHidden
                       : has_unknown ? 2
                                     : 4},
        {"cpu_pct", 0},
        {"toll_pct", 0},
        {"slowdown_pct", interval.total.what_if ? 0 : kHidden},
        {"slowdown_with_traps_pct", interval.total.what_if ? 1 : kHidden},
        {"cpu_ns", 4},
        {"measured_cpu_ns", 8},
        {"blocked_ns", 10},
        {"runnable_ns", 6},
        {"p50_ns", of_tasks ? 8 : 4},
        {"p99_ns", of_tasks ? 7 : 3},
        {"max_ns", estimated ? kHidden : 7},
        {"errors", of_tasks ? 5 : 2},
        {"bytes", of_tasks ? 6 : 2},
        {"stall_ns", 11},
        {"faults", 9},
        {"major_faults", 13},
        {"switches", 9},
        {"preemptions", 13},
        {"interrupts", 13},
        {"reads", if_estimated},
        {"writes", if_estimated},
        {"read_bytes", if_estimated},
        {"write_bytes", if_estimated},
    };
}

// Idle waits and routine errors bear on no answer, unless the user chose the calls or the order.
bool is_routine(const Interval& interval, std::string_view key) {
    if (interval.filtered || interval.has_chosen_sort) return false;
    if (key == "errors") return 100 * unusual_errors(interval.total) <= interval.total.calls();
    return interval.total.counts_waits &&
           (key == "idle_ns" || key == "wait_ns" || key == "blocked_ns");
}

template <typename Row, typename Read>
void add_costs(Layout<Row>& layout, const Interval& interval, bool of_tasks, Read costs_of) {
    if (of_tasks)
        layout.add(Field::figure("", kActiveHeading,
                                 "Time on a CPU or held up, added up over threads.", Unit::kTime),
                   [costs_of](const Row& row) { return std::invoke(costs_of, row).active_ns(); });
    const auto add = [&](const Column& source, int rank) {
        if (source.tasks_only && !of_tasks) return;
        layout.add(Field::of_column(source.key)
                       .ranked(rank)
                       .shown_if(rank != kHidden)
                       .routine_if(is_routine(interval, source.key)),
                   [&source, costs_of](const Row& row) {
                       const Costs& costs = std::invoke(costs_of, row);
                       const Figure figure = source.read(costs);
                       return figure ? Value(Number{*figure, source.is_shaky(costs)}) : Value();
                   });
    };
    const auto ranks = ranks_for(interval, of_tasks);
    for (const auto& [key, rank] : ranks) add(column(key), rank);
    for (const Column& source : columns()) {
        if (std::ranges::count(ranks, source.key, &std::pair<std::string_view, int>::first) == 0)
            add(source, kHidden);
    }
    layout
        .add(Field::json("errnos"),
             [=](const Row& row) { return std::invoke(costs_of, row).errnos(); })
        .with_costs(costs_of);
}

Field notes_field() {
    return Field::name("", "NOTES", "Errors, restarts, and calls that have not returned.", kNote)
        .ranked(20)
        .routine_if(true);
}

std::string notes_on(const Costs& costs, const std::string& remark) {
    std::vector<std::string> notes{errno_summary(costs), remark};
    if (costs.restarts() > 0) notes.push_back(plural(costs.restarts(), "restart"));
    if (costs.in_flight > 0) {
        notes.push_back(fmt::format("{} in flight", costs.in_flight));
        if (costs.unfinished_wait_ns >= kMillisecond) {
            notes.back() += fmt::format(" ({} of the wait)", time_text(costs.unfinished_wait_ns));
        } else if (costs.longest_in_flight_ns >= kMillisecond) {
            notes.back() += fmt::format(" ({})", time_text(costs.longest_in_flight_ns));
        }
    }
    std::erase(notes, "");
    return join(notes, "; ");
}

std::string with_exits(const TaskRow& row, const std::string& name) {
    return row.id.is_exited_group() ? fmt::format("{} x{}", name, row.exits) : name;
}

template <typename Row>
void add_task(Layout<Row>& layout, const Interval& interval) {
    layout.add(Field::json("comm"), &Row::comm)
        .add(Field::json("exited"), &Row::exited)
        .add(Field::json("exits"), &Row::exits);
    add_costs(layout, interval, true, &Row::costs);
    layout.add(Field::json("syscalls"), [calls = syscall_layout(interval)](const Row& row) {
        return calls.over(row.syscalls);
    });
}

template <typename Row, typename Read>
void add_program_names(Layout<Row>& layout, Read program_of) {
    const auto id_of = [=](const Row& row) {
        const ProgramRow& program = program_of(row);
        return program.processes > 1 ? Value(fmt::format("x{}", program.processes))
                                     : program.sum->id;
    };
    layout.add(Field::name("", "PID", "The process, or how many there are.", kId), id_of)
        .add(Field::name("name", "PROGRAM", "The processes of one name and script in one cgroup."),
             [=](const Row& row) { return program_of(row).name; });
}

}  // namespace

std::uint64_t unusual_errors(const Costs& costs) {
    // These answer a question: not yet, not there, or the wait has ended.
    constexpr std::array<std::string_view, 5> kRoutine{"EAGAIN", "EINPROGRESS", "ENOENT", "EINTR",
                                                       "ETIMEDOUT"};
    std::uint64_t errors = 0;
    for (const auto& [name, count] : costs.errnos())
        errors += std::ranges::count(kRoutine, name) == 0 ? count : 0;
    return errors;
}

std::vector<const ProgramRow*> programs_for_people(const Interval& interval) {
    std::vector<const ProgramRow*> programs;
    programs.reserve(interval.programs.size());
    for (const ProgramRow& program : interval.programs) programs.push_back(&program);
    if (interval.has_chosen_sort) return programs;
    std::ranges::sort(programs, {}, [](const ProgramRow* row) {
        return std::tuple(-row->trouble_ns, -row->costs().active_ns(), row);
    });
    return programs;
}

std::string errno_summary(const Costs& costs) {
    std::vector<NamedCount> counts = costs.errnos();
    std::ranges::sort(counts, std::greater{}, &NamedCount::count);
    std::vector<std::string> parts;
    parts.reserve(counts.size());
    for (const auto& [name, count] : counts) parts.push_back(format_exact(count) + ' ' + name);
    return join(parts, ", ");
}

Layout<SyscallRow> syscall_layout(const Interval& interval) {
    Layout<SyscallRow> layout;
    layout
        .add(Field::name("", "SYSCALL", "The call, with its ABI if that is not the 64-bit one."),
             [](const SyscallRow& row) { return call_label(row.call); })
        .add(Field::json("name"), [](const SyscallRow& row) { return call_name(row.call); })
        .add(Field::json("abi"), [](const SyscallRow& row) { return call_abi_name(row.call); });
    add_costs(layout, interval, false, &SyscallRow::costs);
    return layout.add(notes_field(), [](const SyscallRow& row) {
        const std::uint64_t untimed = row.costs.tally.sums[SUM_UNTIMED];
        const bool expected = untimed == 0 || row.costs.tally.estimated ||
                              (call_traits(row.call) & TRAIT_NO_RETURN) != 0;
        return notes_on(row.costs, expected ? "" : format_exact(untimed) + " untimed");
    });
}

Layout<ProgramRow> program_layout(const Interval& interval) {
    Layout<ProgramRow> layout;
    add_program_names(layout, std::identity{});
    layout.add(Field::json("pid"), [](const ProgramRow& row) { return row.sum->id; })
        .add(Field::json("comm"), [](const ProgramRow& row) { return row.sum->comm; })
        .add(Field::json("script"),
             [](const ProgramRow& row) { return unless_empty(row.sum->script); })
        .add(Field::json("cgroup"),
             [](const ProgramRow& row) { return unless_empty(row.sum->cgroup); })
        .add(Field::json("processes"), &ProgramRow::processes);
    add_cgroup_labels(layout, &ProgramRow::sum);
    add_costs(layout, interval, true, &ProgramRow::costs);
    const bool has_requests = std::ranges::any_of(
        interval.programs, [](const ProgramRow& row) { return row.requests_per_second > 0; });
    layout
        .add(
            Field::figure("requests_per_second", "REQ/S", "Requests that it answered, each second.")
                .shown_if(has_requests),
            &ProgramRow::requests_per_second)
        .add(Field::figure("request_p99_ns", "REQ-P99",
                           "The time that 99 in 100 of its requests stay under.", Unit::kTime)
                 .shown_if(has_requests),
             &ProgramRow::request_p99_ns);
    const auto service_of = [](const ProgramRow& row) {
        const std::string& unit = row.sum->labels->unit;
        return unit.ends_with(".service") ? unit.substr(0, unit.rfind('.')) : "";
    };
    const bool has_services = std::ranges::any_of(
        interval.programs, [&](const ProgramRow& row) { return !service_of(row).empty(); });
    return layout
        .add(Field::name("", "SERVICE", "The systemd service that it runs in.")
                 .ranked(2)
                 .shown_if(has_services),
             service_of)
        .add(Field::json("syscalls"),
             [calls = syscall_layout(interval)](const ProgramRow& row) {
                 return calls.over(row.sum->syscalls);
             })
        .add(notes_field(), [](const ProgramRow& row) {
            return notes_on(row.costs(), row.sum->seccomp ? "seccomp" : "");
        });
}

Layout<ProcessRow> process_layout(const Interval& interval) {
    Layout<ProcessRow> layout;
    layout.add(Field::pid(), &ProcessRow::id)
        .add(Field::command().keyed(""),
             [](const ProcessRow& row) { return with_exits(row, process_name(row)); })
        .add(Field::json("script"), [](const ProcessRow& row) { return unless_empty(row.script); })
        .add(Field::json("cgroup"), [](const ProcessRow& row) { return unless_empty(row.cgroup); })
        .add(Field::json("seccomp"), &ProcessRow::seccomp);
    add_cgroup_labels(layout, [](const ProcessRow& row) { return &row; });
    add_task(layout, interval);
    if (interval.by_thread)
        layout.add(Field::json("threads"),
                   [threads = thread_layout(interval)](const ProcessRow& row) {
                       return threads.over(row.threads);
                   });
    return layout;
}

Layout<TaskRow> thread_layout(const Interval& interval) {
    Layout<TaskRow> layout;
    layout.add(Field::name("tid", "TID", "The thread's id.", kId), &TaskRow::id)
        .add(Field::name("", "THREAD", "The thread's name."),
             [](const TaskRow& row) { return with_exits(row, row.comm); });
    add_task(layout, interval);
    return layout;
}

Layout<CgroupRow> cgroup_layout(const Interval& interval) {
    Layout<CgroupRow> layout;
    layout
        .add(Field::name("", "PROCS", "Processes in the cgroup.", kId),
             [](const CgroupRow& row) { return std::to_string(row.processes); })
        .add(Field::name("", "CGROUP", "The container, or else the path.", kPath),
             [](const CgroupRow& row) {
                 const std::string name = row.labels->container_text();
                 if (!name.empty()) return std::string(name);
                 return row.path.empty() ? "(unknown)" : row.path;
             });
    add_costs(layout, interval, true, &CgroupRow::costs);
    return layout;
}

Layout<CallerCosts> caller_layout(const Interval& interval) {
    Layout<CallerCosts> layout;
    add_program_names(layout,
                      [](const CallerCosts& row) -> const ProgramRow& { return *row.program; });
    add_costs(layout, interval, false,
              [](const CallerCosts& row) -> const Costs& { return *row.costs; });
    return layout;
}

std::vector<const TaskRow*> threads_of(const Interval& interval) {
    std::vector<const TaskRow*> threads;
    for (const ProcessRow& process : interval.processes) {
        for (const TaskRow& thread : process.threads) threads.push_back(&thread);
    }
    return threads;
}

}  // namespace systoll
