#include "model/interval.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "model/columns.h"

namespace systoll {
namespace {

constexpr std::array<Loss, kLossKinds> kLosses{{
    {"no_thread_slot", "calls counted under (overflow), untimed: no room for the thread"},
    {"no_process_row", "calls counted under (overflow): no room for the process's row"},
    {"no_row", "calls not counted: no room for a row"},
    {"no_cell", "entries missing from percentiles or errno counts"},
    {"missed_exit", "calls whose return was not seen"},
    {"recursion", "probe runs that the kernel skipped"},
}};

void add(Costs& into, const Costs& part) {
    into.tally.merge(part.tally);
    if (part.bytes) into.bytes = into.bytes.value_or(0) + *part.bytes;
    into.in_flight += part.in_flight;
    into.longest_in_flight_ns = std::max(into.longest_in_flight_ns, part.longest_in_flight_ns);
}

double probe_ns_of(const Activity& activity) {
    std::uint64_t total = 0;
    for (const auto& [key, tally] : activity.rows) total += tally.sums[SUM_PROBE_NS];
    return static_cast<double>(total);
}

class Builder {
public:
    Builder(const Sample& sample, const View& view)
        : view_(view),
          sort_key_(find_sort_key(view.sort)),
          seconds_(static_cast<double>(sample.duration_ns) / 1e9) {}

    void fill(TaskRow& row, TaskId id, const Activity& activity) const {
        row.id = id;
        row.comm = id.is_overflow() ? "(overflow)" : activity.comm;
        row.costs.seconds = seconds_;
        row.syscalls.reserve(activity.rows.size());
        for (const auto& [key, tally] : activity.rows) {
            if (kind_of(key) != ROW_SYSCALL || !view_.filter.picks(call_of(key))) continue;
            Costs& costs = row.syscalls.emplace_back(empty_row(call_of(key))).costs;
            costs.tally = tally;
            if (costs.bytes) costs.bytes = tally.sums[SUM_AMOUNT];
        }
        for (const InFlight& flight : activity.in_flight) {
            if (!view_.filter.picks(flight.call)) continue;
            Costs& costs = row_for(row.syscalls, flight.call);
            costs.in_flight++;
            costs.longest_in_flight_ns = std::max(costs.longest_in_flight_ns, flight.elapsed_ns);
        }
        for (const SyscallRow& syscall : row.syscalls) add(row.costs, syscall.costs);
        // The scheduler's figure lags by up to a tick, so it can fall short of the calls' own time.
        if (!id.is_overflow()) {
            const double cpu_ns =
                static_cast<double>(activity.usage[USAGE_CPU_NS]) - probe_ns_of(activity);
            row.costs.cpu_ns = std::max(cpu_ns, row.costs.cpu_cost_ns());
        }
        sort(row.syscalls);
    }

    [[nodiscard]] ProcessRow process_row(TaskId id, const ProcessSample& process) const {
        ProcessRow row;
        fill(row, id, process);
        row.seccomp = process.seccomp;
        row.exited = process.exited;
        if (!view_.by_thread) return row;
        for (const auto& [tid, thread] : process.threads)
            fill(row.threads.emplace_back(), tid, thread);
        sort(row.threads);
        return row;
    }

    [[nodiscard]] std::vector<SyscallRow> by_syscall(
        const std::vector<ProcessRow>& processes) const {
        std::map<Call, SyscallRow> totals;
        for (const ProcessRow& process : processes) {
            for (const SyscallRow& row : process.syscalls) {
                add(totals.try_emplace(row.call, empty_row(row.call)).first->second.costs,
                    row.costs);
            }
        }
        std::vector<SyscallRow> rows;
        rows.reserve(totals.size());
        for (auto& [call, row] : totals) rows.push_back(std::move(row));
        sort(rows);
        return rows;
    }

    // Each row's key is worked out once, and each row is moved once.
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
            order.emplace_back(-sort_key_.column->read(row.costs).value_or(-1), order.size());
        std::ranges::sort(order);
        std::vector<Row> sorted;
        sorted.reserve(rows.size());
        for (const auto& [key, index] : order) sorted.push_back(std::move(rows[index]));
        rows = std::move(sorted);
    }

    [[nodiscard]] double seconds() const { return seconds_; }

private:
    static const std::string& name_of(const SyscallRow& row) { return call_name(row.call); }
    static const std::string& name_of(const TaskRow& row) { return row.comm; }

    [[nodiscard]] SyscallRow empty_row(Call call) const {
        SyscallRow row;
        row.call = call;
        row.costs.seconds = seconds_;
        if ((call_traits(call) & TRAIT_BYTES) != 0) row.costs.bytes = 0;
        return row;
    }

    Costs& row_for(std::vector<SyscallRow>& rows, Call call) const {
        const auto found = std::ranges::find(rows, call, &SyscallRow::call);
        return found != rows.end() ? found->costs : rows.emplace_back(empty_row(call)).costs;
    }

    const View& view_;
    const SortKey& sort_key_;
    double seconds_;
};

Overhead overhead_of(const Sample& sample) {
    Overhead overhead;
    double target_cpu_ns = 0;
    for (const auto& [id, process] : sample.processes) {
        overhead.probe_ns += probe_ns_of(process);
        target_cpu_ns += static_cast<double>(process.usage[USAGE_CPU_NS]);
    }
    overhead.bystander_calls = sample.bystander_calls;
    overhead.bystander_ns =
        static_cast<double>(sample.bystander_calls) * sample.calibration.bystander_ns;
    overhead.self_cpu_ns = sample.self_cpu_ns;
    overhead.map_bytes = sample.map_bytes;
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

std::uint64_t Costs::restarts() const {
    const std::uint64_t interrupted = tally.sums[SUM_INTERRUPTED];
    return interrupted - std::min(interrupted, tally.sums[SUM_EINTR]);
}

std::vector<ErrnoCount> Costs::errnos() const {
    std::vector<ErrnoCount> counts;
    std::uint64_t named = 0;
    for (const Cell& cell : tally.errno_cells()) {
        if (cell.index == CELL_ERRNO) continue;
        counts.push_back({errno_name(static_cast<int>(cell.index - CELL_ERRNO)), cell.count});
        named += cell.count;
    }
    if (tally.sums[SUM_ERRORS] > named) counts.push_back({"other", tally.sums[SUM_ERRORS] - named});
    return counts;
}

Figure Costs::if_timed(double value) const {
    const bool nothing_happened = calls() == 0 && in_flight == 0;
    return nothing_happened || calls() > tally.sums[SUM_UNTIMED] ? Figure(value) : std::nullopt;
}

// Totals are merged raw and clamped only here, so that clamping a small row cannot bias a large
// one.
Figure Costs::kernel_ns() const {
    return if_timed(std::max(0.0, sum(SUM_ELAPSED_NS) - sum(SUM_WAIT_NS) - sum(SUM_INNER_NS)));
}

double Costs::cpu_cost_ns() const {
    return sum(SUM_CROSSING_NS) + kernel_ns().value_or(0);
}

Figure Costs::toll_pct() const {
    if (!cpu_ns || *cpu_ns <= 0) return std::nullopt;
    return 100 * sum(SUM_CROSSING_NS) / *cpu_ns;
}

std::uint64_t Interval::lost_total() const {
    std::uint64_t sum = 0;
    for (const Loss& loss : losses) sum += loss.count;
    return sum;
}

Interval make_interval(const Sample& sample, const View& view) {
    const Builder builder(sample, view);
    Interval interval;
    interval.duration_ns = sample.duration_ns;
    interval.calibration = sample.calibration;
    interval.filtered = !view.filter.picks_all();
    interval.by_thread = view.by_thread;
    interval.total.seconds = builder.seconds();
    interval.processes.reserve(sample.processes.size());
    for (const auto& [id, process] : sample.processes) {
        ProcessRow row = builder.process_row(id, process);
        if (row.costs.cpu_ns)
            interval.total.cpu_ns = interval.total.cpu_ns.value_or(0) + *row.costs.cpu_ns;
        if (!row.syscalls.empty() || !interval.filtered)
            interval.processes.push_back(std::move(row));
    }
    builder.sort(interval.processes);
    interval.syscalls = builder.by_syscall(interval.processes);
    for (const SyscallRow& row : interval.syscalls) add(interval.total, row.costs);
    // Overflow has calls but no CPU time, so a toll over everything would be too high.
    if (sample.processes.contains(TaskId{})) interval.total.cpu_ns.reset();
    interval.losses.assign(kLosses.begin(), kLosses.end());
    for (std::size_t i = 0; i < kLosses.size(); i++) interval.losses[i].count = sample.losses[i];
    interval.overhead = overhead_of(sample);
    return interval;
}

}  // namespace systoll
