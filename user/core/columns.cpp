#include "core/columns.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "core/subject.h"

namespace systoll {
namespace {

template <row_sum kSum>
Figure sum(const Costs& costs) {
    return costs.sum(kSum);
}

template <row_sum kSum>
Figure wait_sum(const Costs& costs) {
    return costs.if_waits_known(costs.sum(kSum));
}

template <int kPercent>
Figure percentile(const Costs& costs) {
    return costs.tally.percentile_ns(kPercent / 100.0);
}

Figure rate(const Costs& costs) {
    return costs.seconds > 0 ? Figure(costs.sum(SUM_COUNT) / costs.seconds) : std::nullopt;
}

Figure cpu_share(const Costs& costs) {
    return costs.cpu_ns && costs.seconds > 0 ? Figure(*costs.cpu_ns / costs.seconds / 1e7)
                                             : std::nullopt;
}

Figure wait(const Costs& costs) {
    return costs.if_waits_known(costs.sum(SUM_BLOCKED_NS) + costs.sum(SUM_RUNNABLE_NS));
}

template <usage_field... kFields>
Figure usage(const Costs& costs) {
    return costs.usage ? Figure(((*costs.usage)[kFields] + ...)) : std::nullopt;
}

template <usage_field kField>
Figure io(const Costs& costs) {
    return costs.counts_io ? usage<kField>(costs) : std::nullopt;
}

template <double AccountSums::* kPart>
Figure account(const Costs& costs) {
    return costs.account ? Figure((*costs.account).*kPart) : std::nullopt;
}

template <double Range::* kEnd>
Figure range_end(const Costs& costs) {
    const std::optional<Range> range = costs.call_range();
    return range ? Figure((*range).*kEnd) : std::nullopt;
}

using enum Unit;

constexpr std::array kColumns{
    Column{"calls", "CALLS", "Syscalls that returned.", kCount, false, sum<SUM_COUNT>,
           "syscalls_total"},
    Column{"calls_per_second", "CALLS/S", "Syscalls a second.", kRate, false, rate},
    Column{"calls_error_pct", "+-", "The longer side of an estimated count's 95% error bar.",
           kError, false, [](const Costs& c) { return c.error_pct(); }},
    Column{"calls_low", "LOW", "The low end of that bar.", kCount, false, range_end<&Range::low>},
    Column{"calls_high", "HIGH", "The high end of that bar.", kCount, false,
           range_end<&Range::high>},
    Column{
        "calls_seen", "SEEN", "The calls that an estimate rests on.", kCount, false,
        [](const Costs& c) { return c.tally.estimated ? Figure(c.tally.seen()) : std::nullopt; }},
    Column{"errors", "ERRORS", "Calls that failed.", kCount, false, sum<SUM_ERRORS>,
           "syscall_errors_total"},
    Column{"restarts", "RESTARTS", "Calls that a signal interrupted and the kernel restarted.",
           kCount, false, sum<SUM_RESTARTS>},
    Column{"untimed_calls", "UNTIMED", "Calls whose start or end was not seen.", kCount, false,
           sum<SUM_UNTIMED>},
    Column{"in_flight", "IN-FLIGHT", "Calls that have not returned yet.", kCount, false,
           [](const Costs& c) { return Figure(c.in_flight); }},
    Column{"bytes", "BYTES", "Bytes returned by the read, write and copy families.", kBytes, false,
           [](const Costs& c) { return Figure(c.bytes); }, "syscall_io_bytes_total"},
    Column{"cpu_cost_ns", "COST", "CPU time in syscalls: crossing and kernel together.", kTime,
           false, [](const Costs& c) { return Figure(c.cpu_cost_ns()); }},
    Column{"crossing_ns", "CROSS", "Time entering and leaving the kernel; a calibrated estimate.",
           kTime, false, sum<SUM_CROSSING_NS>, "syscall_crossing_seconds_total"},
    Column{"kernel_ns", "KERNEL", "CPU time of the calls' own work.", kTime, false,
           [](const Costs& c) { return c.kernel_ns(); }, "syscall_kernel_seconds_total"},
    Column{"wait_ns", "WAIT", "Time off the CPU inside calls: asleep, or needing a CPU.", kTime,
           false, wait, "syscall_wait_seconds_total"},
    Column{"blocked_ns", "BLOCK", "The part of wait spent asleep.", kTime, false,
           wait_sum<SUM_BLOCKED_NS>},
    Column{"runnable_ns", "RUNQ", "The part of wait spent needing a CPU.", kTime, false,
           wait_sum<SUM_RUNNABLE_NS>},
    Column{"unfinished_wait_ns", "UNFINISHED", "The part of wait in calls that have not returned.",
           kTime, false, [](const Costs& c) { return Figure(c.unfinished_wait_ns); }},
    Column{"p50_ns", "P50", "The whole cost of the median call.", kTime, false, percentile<50>},
    Column{"p99_ns", "P99", "The cost that 99 calls in 100 stay under.", kTime, false,
           percentile<99>},
    Column{"max_ns", "MAX", "The cost of the slowest call.", kTime, false, percentile<100>},
    Column{"faults", "FAULTS", "Page faults, each of which is a crossing too.", kCount, true,
           usage<USAGE_MINOR_FAULTS, USAGE_MAJOR_FAULTS>, nullptr, "page_faults_total"},
    Column{"major_faults", "MAJOR", "Page faults that needed I/O.", kCount, true,
           usage<USAGE_MAJOR_FAULTS>},
    Column{"switches", "SWITCHES", "Context switches.", kCount, true,
           usage<USAGE_VOLUNTARY_SWITCHES, USAGE_INVOLUNTARY_SWITCHES>, nullptr,
           "context_switches_total"},
    Column{"preemptions", "PREEMPTED", "Context switches that the task did not ask for.", kCount,
           true, usage<USAGE_INVOLUNTARY_SWITCHES>},
    Column{"reads", "READS", "Calls of the read family, by the kernel's own count. Not recv.",
           kCount, true, io<USAGE_READS>},
    Column{"writes", "WRITES", "Calls of the write family, by the kernel's own count. Not send.",
           kCount, true, io<USAGE_WRITES>},
    Column{"read_bytes", "IN", "Bytes that those reads returned.", kBytes, true,
           io<USAGE_READ_BYTES>},
    Column{"write_bytes", "OUT", "Bytes that those writes took.", kBytes, true,
           io<USAGE_WRITE_BYTES>},
    Column{"cpu_ns", "CPU", "All its CPU time, less the probes'.", kTime, true,
           [](const Costs& c) { return c.cpu_ns; }, nullptr, "cpu_seconds_total"},
    Column{"other_kernel_ns", "OTHER",
           "CPU time in the kernel outside calls: faults, exit and workers. Sampled.", kTime, true,
           [](const Costs& c) { return c.other_kernel_ns(); }, nullptr,
           "other_kernel_seconds_total"},
    Column{"own_code_ns", "OWN", "CPU time in its own code: what calls, faults and exit leave.",
           kTime, true, [](const Costs& c) { return c.own_code_ns; }},
    Column{"cpu_pct", "CPU%", "That time as a share of one CPU.", kPercent, true, cpu_share},
    Column{"measured_cpu_ns", "MEASURED",
           "Its CPU time as the kernel measured it, probes included.", kTime, true,
           [](const Costs& c) { return c.measured_cpu_ns; }, nullptr, "measured_cpu_seconds_total"},
    Column{"held_up_ns", "HELD", "Time that its threads had work in hand and could not go on.",
           kTime, true, account<&AccountSums::held_up_ns>, nullptr, "held_up_seconds_total"},
    Column{"idle_ns", "IDLE", "Time that they waited for work, or for a timer.", kTime, true,
           account<&AccountSums::idle_ns>, nullptr, "idle_seconds_total"},
    Column{"unknown_ns", "UNKNOWN", "Time that they waited, and it is not known which.", kTime,
           true, account<&AccountSums::unknown_ns>, nullptr, "unknown_wait_seconds_total"},
    Column{"toll_pct", "TOLL", "Crossing as a share of CPU time: what batching could save.",
           kPercent, true, [](const Costs& c) { return c.toll_pct(); }},
    Column{"throttled_ns", "THROTTLED",
           "Time that a CPU limit held its cgroup back, summed over CPUs.", kTime, true,
           usage<USAGE_THROTTLED_NS>},
    Column{"slowdown_pct", "SLOWER", "With --what-if: the predicted growth in CPU time.", kPercent,
           true, [](const Costs& c) { return c.slowdown_pct(false); }},
    Column{"slowdown_with_traps_pct", "WITH-TRAPS",
           "The same, if faults and interrupts change as much.", kPercent, true,
           [](const Costs& c) { return c.slowdown_pct(true); }},
};

std::span<const SortKey> sort_keys() {
    static const std::array keys{
        SortKey{"cpu", &column("cpu_cost_ns")},
        SortKey{"calls", &column("calls")},
        SortKey{"errors", &column("errors")},
        SortKey{"bytes", &column("bytes")},
        SortKey{"crossing", &column("crossing_ns")},
        SortKey{"kernel", &column("kernel_ns")},
        SortKey{"wait", &column("wait_ns")},
        SortKey{"p50", &column("p50_ns")},
        SortKey{"p99", &column("p99_ns")},
        SortKey{"max", &column("max_ns")},
        SortKey{"added", &column("added_pages")},
        SortKey{"stall", &column("stall_ns")},
        SortKey{"toll", &column("toll_pct")},
        SortKey{"held", &column("held_up_ns")},
        SortKey{"name", nullptr},
    };
    return keys;
}

}  // namespace

bool Column::is_shaky(const Costs& costs) const {
    if (key == "other_kernel_ns") return costs.usage && (*costs.usage)[USAGE_SAMPLES] < kFewCalls;
    return costs.rests_on_few_calls() &&
           (key == "kernel_ns" || key == "cpu_cost_ns" || key == "runnable_ns");
}

std::string Column::text(const Costs& costs) const {
    const Figure figure = read(costs);
    return format_figure(figure, unit) + (figure && is_shaky(costs) ? "?" : "");
}

std::span<const Column> columns() {
    static const std::vector<Column> all = [] {
        std::vector<Column> list(kColumns.begin(), kColumns.end());
        for (const Subject* subject : subjects()) {
            const std::span<const Column> own = subject->columns();
            list.insert(std::ranges::find(list, "faults", &Column::key), own.begin(), own.end());
        }
        return list;
    }();
    return all;
}

const Column& column(std::string_view key) {
    const auto found = std::ranges::find(columns(), key, &Column::key);
    if (found == columns().end()) throw Error(fmt::format("no column is named '{}'", key));
    return *found;
}

const SortKey& find_sort_key(std::string_view name) {
    for (const SortKey& key : sort_keys()) {
        if (key.name == name || (key.column != nullptr && key.column->key == name)) return key;
    }
    throw Error::usage(fmt::format("cannot sort by '{}'", name),
                       "choose one of " + sort_key_names());
}

std::string sort_key_names() {
    std::vector<std::string> names;
    for (const SortKey& key : sort_keys()) names.emplace_back(key.name);
    return join(names, ", ");
}

}  // namespace systoll
