// Works out the figures of a Sample.
#include <algorithm>
#include <cmath>
#include <map>

#include "account/account.h"
#include "core/columns.h"
#include "core/findings.h"
#include "core/programs.h"
#include "core/subject.h"

namespace systoll {
namespace {

constexpr std::array<Loss, kLossKinds> kLosses{{
    {"no_thread_slot",
     "calls and events counted under (overflow), untimed: no room for the thread"},
    {"no_process_row", "calls and events counted under (overflow): no room for the process's row"},
    {"no_row", "calls and events not counted: no room for a row"},
    {"no_cell", "entries missing from percentiles or errno counts"},
    {"missed_exit", "calls whose return was not seen"},
    {"no_stall_slot", "stalls not counted: too many at once"},
    {"slow_call", "slow calls missing from the list: they came too fast"},
    {"stack", "stack samples dropped: no room"},
    {"recursion", "probe runs that the kernel skipped"},
    {"missing_line", "lines missing from the recording, with all that they counted"},
    {"request_event", "reads, writes and sleeps missing from the requests: no room"},
}};

// A kind of call that the windows never saw can still have been made: with 95% confidence, up to
// three times for each stretch as long as they were. CPU time that nothing explains can be all
// calls.
double most_missed(const Activity& activity, double crossing_ns) {
    if (activity.unwatched_cpu_ns == 0 || crossing_ns <= 0) return 0;
    const double stretches = real(activity.unwatched_cpu_ns) / real(activity.watched_cpu_ns);
    return std::min(real(activity.unwatched_cpu_ns) / crossing_ns,
                    3 * stretches + real(activity.unseen_cpu_ns) / crossing_ns);
}

// The kernel's own count of the family leaves only so much room.
double room_in_family(const SyscallRow& row, const Usage& usage) {
    const unsigned traits = call_traits(row.call);
    // It does not count some of the calls that fail.
    if (!row.costs.counts_io || (traits & TRAIT_ACCOUNTED) == 0 || row.costs.sum(SUM_ERRORS) > 0)
        return HUGE_VAL;
    const bool writes = (traits & (TRAIT_WRITES_ARG0 | TRAIT_WRITES_ARG2)) != 0;
    return std::max(0.0,
                    real(usage[writes ? USAGE_WRITES : USAGE_READS]) - row.costs.sum(SUM_COUNT));
}

class Builder {
public:
    Builder(const Sample& sample, const View& view)
        : view_(view),
          sort_key_(find_sort_key(view.sort)),
          duration_ns_(sample.duration_ns),
          crossing_ns_(sample.calibration.crossing_ns) {
        blank_.counts_io = sample.counts_io;
        blank_.seconds = real(sample.duration_ns + sample.coverage.carried_ns) / 1e9;
        blank_.page_bytes = sample.page_bytes;
        blank_.tally.estimated = sample.coverage.is_estimated();
        blank_.what_if = view.what_if;
        for (const Subject* subject : subjects()) subject->prepare(blank_, sample);
        // A process may have ended before its container's name was known.
        for (const bool named : {true, false}) {
            for (const auto& [id, process] : sample.processes) {
                if (process.names.empty() != named && !labels_.contains(process.cgroup))
                    labels_[process.cgroup] =
                        std::make_shared<CgroupLabels>(process.cgroup, process.names);
            }
        }
    }

    void fill(TaskRow& row, TaskId id, const Activity& activity) const {
        row.id = id;
        row.comm = task_name(id, activity.comm);
        row.exited = activity.exited;
        row.exits = activity.exits;
        row.costs = blank_;
        row.syscalls.reserve(activity.rows.size());
        std::size_t cells = 0;
        for (const auto& [key, tally] : activity.rows) {
            if (kind_of(key) != ROW_SYSCALL || !view_.filter.picks(call_of(key))) continue;
            Costs& costs = row.syscalls.emplace_back(empty_row(call_of(key))).costs;
            costs.tally = tally;
            cells += tally.cells.size();
            costs.tally.estimated |= blank_.tally.estimated;
            if (costs.bytes) costs.bytes = tally.sums[SUM_AMOUNT];
        }
        for (const InFlight& flight : activity.in_flight) {
            if (!view_.filter.picks(flight.call)) continue;
            Costs& costs = row_for(row.syscalls, flight.call);
            costs.in_flight++;
            costs.longest_in_flight_ns = std::max(costs.longest_in_flight_ns, flight.elapsed_ns);
            costs.tally.sums[SUM_BLOCKED_NS] += flight.blocked_ns;
            costs.tally.sums[SUM_RUNNABLE_NS] += flight.runnable_ns;
            // Some of it may lie before the span.
            costs.unfinished_wait_ns =
                std::min(costs.unfinished_wait_ns +
                             std::min(flight.waited_ns, std::max(duration_ns_, flight.blocked_ns)),
                         costs.tally.sums[SUM_BLOCKED_NS] + costs.tally.sums[SUM_RUNNABLE_NS]);
        }
        const double missed = most_missed(activity, crossing_ns_);
        row.costs.incomplete = 2 * activity.unseen_cpu_ns > activity.usage[USAGE_CPU_NS];
        // A task's calls are caught or missed together, so their errors add up in full.
        double chance = 0;
        row.costs.tally.cells.reserve(std::min<std::size_t>(cells, ROW_CELLS));
        for (SyscallRow& syscall : row.syscalls) {
            syscall.costs.missed_squared =
                std::pow(std::min(missed, room_in_family(syscall, activity.usage)), 2);
            row.costs.add(syscall.costs);
            chance += std::sqrt(syscall.costs.tally.error.chance_squared);
        }
        ErrorBar& error = row.costs.tally.error;
        error.chance_squared = chance * chance;
        if (const ErrorBar& own = activity.calls_error;
            own.size() > 0 && own.size() < error.size() && view_.filter.picks_all())
            error = {own.chance_squared, own.bias, error.doubted};
        row.costs.missed_squared = missed * missed;
        charge_events(row, activity);
        // The scheduler's figure lags by up to a tick, so it can fall short of the calls' own time.
        if (!id.is_overflow()) {
            row.costs.usage = activity.usage;
            row.costs.probe_ns = probe_ns_of(activity);
            row.costs.measured_cpu_ns = activity.usage[USAGE_CPU_NS];
            const double cpu_ns = *row.costs.measured_cpu_ns - row.costs.probe_ns;
            row.costs.cpu_ns =
                std::max(cpu_ns, row.costs.tally.estimated ? 0 : row.costs.cpu_cost_ns());
            const Account account(activity, row.costs.other_kernel_ns());
            row.costs.own_code_ns = whole(account.ns_in(Branch::kOwnCode));
            if (blank_.counts_waits) row.costs.account = account.sums();
        }
        sort(row.syscalls);
    }

    [[nodiscard]] ProcessRow process_row(TaskId id, const ProcessSample& process) const {
        ProcessRow row;
        fill(row, id, process);
        row.script = process.script;
        row.cgroup = process.cgroup;
        row.labels = labels_.at(process.cgroup);
        row.seccomp = process.seccomp;

        row.costs.incomplete |= process.spilled;
        if (!view_.by_thread) return row;
        for (const auto& [tid, thread] : process.threads)
            fill(row.threads.emplace_back(), tid, thread);
        // Calls in shared rows belong to threads unknown.
        const bool shares_rows = process.threads.contains(TaskId{});
        for (TaskRow& thread : row.threads)
            thread.costs.incomplete |= process.spilled || shares_rows;
        sort(row.threads);
        return row;
    }

    // `totals` stays in the order of the calls' numbers.
    void add_syscalls(std::vector<SyscallRow>& totals, const ProcessRow& process) const {
        for (const SyscallRow& row : process.syscalls) {
            auto total = std::ranges::lower_bound(totals, row.call, {}, &SyscallRow::call);
            if (total == totals.end() || total->call != row.call)
                total = totals.insert(total, empty_row(row.call));
            total->costs.add(row.costs);
        }
    }

    // Each row's key is worked out once.
    template <typename Row>
    void sort(std::vector<Row>& rows) const {
        if (sort_key_.column == nullptr) {
            std::ranges::sort(rows, {},
                              [](const Row& row) -> const std::string& { return name_of(row); });
            return;
        }
        std::vector<std::pair<double, std::size_t>> order;
        order.reserve(rows.size());
        for (const Row& row : rows)
            order.emplace_back(-sort_key_.column->read(costs_of(row)).value_or(-1), order.size());
        std::ranges::sort(order);
        // In place, a cycle at a time: a second copy of 10,000 rows would empty the CPU's caches.
        for (std::size_t first = 0; first < rows.size(); first++) {
            if (order[first].second == first) continue;
            Row lifted = std::move(rows[first]);
            std::size_t hole = first;
            for (std::size_t from = 0; (from = std::exchange(order[hole].second, hole)) != first;
                 hole = from)
                rows[hole] = std::move(rows[from]);
            rows[hole] = std::move(lifted);
        }
    }

    [[nodiscard]] const Costs& blank() const { return blank_; }

private:
    static const std::string& name_of(const SyscallRow& row) { return call_name(row.call); }
    static const std::string& name_of(const TaskRow& row) { return row.comm; }
    static const std::string& name_of(const ProgramRow& row) { return row.name; }
    static const Costs& costs_of(const auto& row) { return row.costs; }
    static const Costs& costs_of(const ProgramRow& row) { return row.costs(); }

    [[nodiscard]] SyscallRow empty_row(Call call) const {
        SyscallRow row;
        row.call = call;
        row.costs = blank_;
        if ((call_traits(call) & TRAIT_BYTES) != 0) row.costs.bytes = 0;
        return row;
    }

    // Other events are the task's whatever -e hides, and also their syscall's if it has a row.
    static void charge_events(TaskRow& row, const Activity& activity) {
        for (const auto& [key, tally] : activity.rows) {
            const Subject* subject = kind_of(key) != ROW_SYSCALL ? subject_of(key) : nullptr;
            if (subject == nullptr) continue;
            subject->charge(row.costs, key, tally);
            const auto syscall = std::ranges::find(row.syscalls, call_of(key), &SyscallRow::call);
            if (syscall != row.syscalls.end()) subject->charge(syscall->costs, key, tally);
        }
    }

    Costs& row_for(std::vector<SyscallRow>& rows, Call call) const {
        const auto found = std::ranges::find(rows, call, &SyscallRow::call);
        return found != rows.end() ? found->costs : rows.emplace_back(empty_row(call)).costs;
    }

    const View& view_;
    const SortKey& sort_key_;
    std::uint64_t duration_ns_;
    double crossing_ns_;
    Costs blank_;
    std::map<std::string_view, std::shared_ptr<const CgroupLabels>> labels_;
};

Overhead overhead_of(const Sample& sample, double target_probe_ns, double target_cpu_ns) {
    Overhead overhead;
    overhead.probe_ns = target_probe_ns;
    overhead.bystander_calls = sample.bystander_calls;
    overhead.bystander_ns =
        static_cast<double>(sample.bystander_calls) * sample.calibration.bystander_ns +
        static_cast<double>(sample.bystander_probe_ns);
    overhead.self_cpu_ns = sample.self_cpu_ns;
    overhead.map_bytes = sample.map_bytes;
    if (sample.coverage.budget_pct > 0)
        overhead.busiest_cpu_pct = ratio(100, sample.coverage.busiest_cpu_ns, sample.duration_ns);
    if (target_cpu_ns > overhead.probe_ns)
        overhead.target_pct = 100 * overhead.probe_ns / target_cpu_ns;
    const double capacity_ns = static_cast<double>(sample.duration_ns) * sample.cpus;
    if (capacity_ns > 0) {
        overhead.host_pct =
            100 *
            (overhead.probe_ns + overhead.bystander_ns + static_cast<double>(sample.self_cpu_ns)) /
            capacity_ns;
    }
    return overhead;
}

}  // namespace

Interval make_interval(const Sample& sample, const View& view) {
    const Builder builder(sample, view);
    Interval interval;
    interval.duration_ns = sample.duration_ns;
    interval.cpus = sample.cpus;
    interval.calibration = sample.calibration;
    interval.coverage = sample.coverage;
    interval.filtered = !view.filter.picks_all();
    interval.by_thread = view.by_thread;
    interval.has_chosen_sort = view.has_chosen_sort;
    interval.total = builder.blank();
    interval.processes.reserve(sample.processes.size());
    double probe_ns = 0;
    double cpu_ns = 0;
    for (const auto& [id, process] : sample.processes) {
        probe_ns += probe_ns_of(process);
        cpu_ns += real(process.usage[USAGE_CPU_NS]);
        ProcessRow row = builder.process_row(id, process);
        if (row.costs.cpu_ns)
            interval.total.cpu_ns = interval.total.cpu_ns.value_or(0) + *row.costs.cpu_ns;
        interval.total.add(row.costs);
        builder.add_syscalls(interval.syscalls, row);
        if (!row.syscalls.empty() || !interval.filtered)
            interval.processes.push_back(std::move(row));
    }
    builder.sort(interval.processes);
    builder.sort(interval.syscalls);
    // Overflow has calls but no CPU time, so a toll over everything would be too high.
    if (sample.processes.contains(TaskId{})) interval.total.cpu_ns.reset();
    if (interval.total.cpu_ns) interval.total.measured_cpu_ns = cpu_ns;
    interval.total.incomplete = false;
    interval.losses.assign(kLosses.begin(), kLosses.end());
    for (std::size_t i = 0; i < kLosses.size(); i++) interval.losses[i].count = sample.losses[i];
    interval.overhead = overhead_of(sample, probe_ns, cpu_ns);
    interval.counters = sample.counters;
    interval.clocksource = sample.clocksource;
    interval.programs =
        group_into_programs(interval.processes, [&](auto& rows) { builder.sort(rows); });
    builder.sort(interval.programs);
    for (ProgramRow& program : interval.programs)
        program.account = std::make_shared<const Account>(program, sample);
    interval.gauges = gauges_of(sample);
    for (const Subject* subject : subjects()) subject->analyse(sample, view, interval);
    diagnose(interval);
    return interval;
}

}  // namespace systoll
