#include "report/metrics.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "base/version.h"
#include "model/columns.h"
#include "model/hypervisor_names.h"

namespace systoll {
namespace {

constexpr const char* kOther = "other";
// When the series have run out, a name that has been idle this long gives up its own.
constexpr std::uint64_t kLongIdleNs = 3600 * kSecond;

// A metric, and the column that it adds up.
struct Counter {
    const char* name;
    const char* key;
};

constexpr std::array<Counter, Metrics::kCallCounters> kByCall{{
    {"syscalls_total", "calls"},
    {"syscall_errors_total", "errors"},
    {"syscall_io_bytes_total", "bytes"},
    {"syscall_crossing_seconds_total", "crossing_ns"},
    {"syscall_kernel_seconds_total", "kernel_ns"},
    {"syscall_wait_seconds_total", "wait_ns"},
}};

constexpr std::array<Counter, Metrics::kGroupCounters> kByGroup{{
    {"cpu_seconds_total", "cpu_ns"},
    {"measured_cpu_seconds_total", "measured_cpu_ns"},
    {"page_faults_total", "faults"},
    {"context_switches_total", "switches"},
    {"interrupts_total", "interrupts"},
    {"cache_added_bytes_total", "added_pages"},
    {"cache_evicted_bytes_total", "evicted_pages"},
    {"cache_dropped_bytes_total", "dropped_pages"},
    {"cache_dirtied_bytes_total", "dirtied_pages"},
    {"cache_written_bytes_total", "written_bytes"},
    {"cache_refaulted_bytes_total", "refaulted_pages"},
    {"memory_stalls_total", "stalls"},
    {"memory_stall_seconds_total", "stall_ns"},
}};

// Powers of four from 256 ns to 17 s, which are edges of the kernel's buckets too.
constexpr std::uint64_t bound_ns(std::size_t index) {
    return std::uint64_t{256} << (2 * index);
}

double in_base_unit(double value, Unit unit) {
    return unit == Unit::kTime ? value / 1e9 : value;
}

std::string label(std::string_view name, std::string_view value) {
    std::string text = std::string(name) + "=\"";
    for (const char c : printable(value)) {
        if (c == '"' || c == '\\') text += '\\';
        text += c;
    }
    return text + '"';
}

template <std::size_t kSize>
void add_columns(std::array<Figure, kSize>& totals, const std::array<Counter, kSize>& counters,
                 const Costs& costs) {
    static const std::array<const Column*, kSize> sources = [&] {
        std::array<const Column*, kSize> found{};
        for (std::size_t i = 0; i < kSize; i++) found[i] = &column(counters[i].key);
        return found;
    }();
    for (std::size_t i = 0; i < kSize; i++) {
        if (const Figure figure = sources[i]->read(costs))
            totals[i] = totals[i].value_or(0) + *figure;
    }
}

void write_head(std::string& text, std::string_view name, std::string_view type,
                std::string_view help) {
    fmt::format_to(std::back_inserter(text), "# HELP systoll_{0} {1}\n# TYPE systoll_{0} {2}\n",
                   name, help, type);
}

void write_value(std::string& text, std::string_view name, std::string_view labels, double value) {
    fmt::format_to(std::back_inserter(text), "systoll_{}{}{}{} {}\n", name,
                   labels.empty() ? "" : "{", labels, labels.empty() ? "" : "}", value);
}

}  // namespace

Metrics::Metrics(const Host& host, Options options) : options_(std::move(options)) {
    set("build_info", "The version of systoll.", 1, label("version", kVersion));
    set("host_info", "What the crossing cost depends on.", 1,
        join({label("kernel", host.kernel), label("cpu", host.cpu.value_or("unknown")),
              label("hypervisor", host.hypervisor.value_or("unknown")),
              label("pti", host.pti ? (*host.pti ? "on" : "off") : "unknown"),
              label("seccomp", host.seccomp ? "on" : "off")},
             ","));
}

void Metrics::add(const Interval& interval, std::uint64_t unix_ns) {
    elapsed_ns_ += interval.duration_ns;
    std::erase_if(groups_, [&](const auto& entry) {
        const bool goes = series_ >= options_.most_series && entry.first != kOther &&
                          elapsed_ns_ > entry.second.active_at_ns + kLongIdleNs;
        if (goes) series_ -= std::max<std::size_t>(1, entry.second.calls.size());
        return goes;
    });
    // They come dearest first, so those get the series that are left.
    for (const ProcessRow& process : interval.processes) add_process(process);
    for (const SyscallRow& row : interval.syscalls) add_histogram(row);
    add_tracer(interval, unix_ns);
    add_host(interval);
    add_findings(interval);
}

std::string Metrics::name_of(const ProcessRow& process) const {
    const std::string& name = options_.by == "cgroup" ? process.cgroup : process.comm;
    return name.empty() || process.id.is_overflow() ? kOther : printable(name);
}

void Metrics::add_process(const ProcessRow& process) {
    if (process.costs.calls() == 0 && process.costs.cpu_ns <= 0 &&
        process.costs.sum(SUM_BLOCKED_NS) == 0 &&
        process.costs.pages.value_or(PageCounts()).all_zero())
        return;
    std::string name = name_of(process);
    if (!groups_.contains(name) && series_ >= options_.most_series) name = kOther;
    const auto [entry, is_new] = groups_.try_emplace(name);
    Group& group = entry->second;
    series_ += is_new && name != kOther ? 1 : 0;  // which pays for its first syscall too
    group.active_at_ns = elapsed_ns_;
    add_columns(group.counters, kByGroup, process.costs);
    for (const SyscallRow& row : process.syscalls) {
        if (row.costs.calls() == 0 && row.costs.sum(SUM_BLOCKED_NS) == 0) continue;
        const std::string call = call_label(row.call);
        const bool needs_one =
            name != kOther && !group.calls.empty() && !group.calls.contains(call);
        const bool fits = !needs_one || series_ < options_.most_series;
        series_ += needs_one && fits ? 1 : 0;
        add_columns((fits ? group : groups_[kOther]).calls[call], kByCall, row.costs);
    }
}

void Metrics::add_histogram(const SyscallRow& row) {
    const std::span<const Cell> cells = row.costs.tally.time_cells();
    if (cells.empty()) return;
    Histogram& histogram = histograms_[call_label(row.call)];
    std::size_t bound = 0;
    for (const Cell& cell : cells) {
        while (bound < kBounds && bucket_start_ns(cell.index) >= bound_ns(bound)) bound++;
        histogram.counts.at(bound) += real(cell.count);
        histogram.sum_ns += real(cell.count) * real(bucket_middle_ns(cell.index));
    }
}

void Metrics::add_tracer(const Interval& interval, std::uint64_t unix_ns) {
    const Overhead& overhead = interval.overhead;
    set("crossing_seconds", "What a null syscall costs when nobody is tracing.",
        interval.calibration.crossing_ns / 1e9);
    set("probe_call_seconds", "What the probes add to a target's syscall.",
        interval.calibration.probe_ns / 1e9);
    set("last_sample_timestamp_seconds", "When the figures were last brought up to date.",
        real(unix_ns) / 1e9);
    set("estimated", "1 if the last interval was scaled up from windows.",
        interval.is_estimated() ? 1 : 0);
    set("coverage_ratio", "The share of the last interval that the syscall probes saw.",
        interval.coverage_pct() / 100);
    set("error_ratio", "The 95% error bar on the last interval's calls.",
        interval.error_pct().value_or(0) / 100);
    count("estimated_seconds_total", "Time for which the figures are estimates.",
          interval.is_estimated() ? real(interval.duration_ns) / 1e9 : 0);
    count("overhead_seconds_total", "CPU time that tracing took.", overhead.probe_ns / 1e9,
          label("payer", "targets"));
    count("overhead_seconds_total", "", overhead.bystander_ns / 1e9, label("payer", "bystanders"));
    count("overhead_seconds_total", "", real(overhead.self_cpu_ns) / 1e9,
          label("payer", "systoll"));
    if (interval.coverage.budget_pct > 0) {
        set("budget_ratio", "The share of any CPU that tracing may take.",
            interval.coverage.budget_pct / 100);
        count("busiest_cpu_seconds_total",
              "What the probes and attaching them took of the busiest CPU.",
              real(interval.coverage.busiest_cpu_ns) / 1e9);
    }
    for (const Loss& loss : interval.losses)
        count("lost_events_total", "Events that were not counted in full.", real(loss.count),
              label("cause", loss.key));
}

void Metrics::add_host(const Interval& interval) {
    if (interval.cache) {
        constexpr std::array kEvents{"added", "evicted", "dropped", "dirtied"};
        const char* help = "Data that entered, left or changed in the host's page cache.";
        for (std::size_t i = 0; i < kEvents.size(); i++)
            count("host_cache_bytes_total", help, *interval.cache->bytes(interval.cache->host[i]),
                  label("event", kEvents[i]));
        if (const Figure pages = interval.cache->host_refaulted_pages)
            count("host_cache_bytes_total", help, *interval.cache->bytes(pages),
                  label("event", "refaulted"));
    }
    if (interval.reclaim) {
        count("kswapd_cpu_seconds_total", "CPU time of kswapd on all nodes.",
              real(interval.reclaim->kswapd.cpu_ns) / 1e9);
        count("kswapd_wakeups_total", "Passes of kswapd on all nodes.",
              real(interval.reclaim->kswapd.wakeups));
        for (const StallCause& cause : interval.reclaim->causes)
            count("host_stall_seconds_total", "Time that the host's tasks stalled for memory.",
                  real(cause.host.ns) / 1e9, label("cause", stall_cause_name(cause.cause)));
    }
    const HypervisorReport& hypervisor = interval.hypervisor;
    if (hypervisor.xen)
        count("xen_hypercalls_total", "Hypercalls of the targets; a lower bound.",
              real(hypervisor.xen->total.hypercalls()));
    if (hypervisor.kvm) {
        for (const auto& [named, tally] : hypervisor.kvm->exits.reasons)
            count("kvm_exits_total", "Exits of the targets' virtual CPUs.",
                  real(tally.sums[SUM_COUNT]), label("reason", hypervisor_name(named)));
    }
    if (!hypervisor.proxies) return;
    for (const NamedCount& event : hypervisor.proxies->events.totals)
        count("exit_proxies_total", "Events of the targets that usually exit to the hypervisor.",
              real(event.count), label("event", event.name));
}

void Metrics::add_findings(const Interval& interval) {
    families_.erase("finding_cost_ratio");
    std::map<std::string, double> costs;
    for (const Finding& finding : interval.findings) {
        const auto process = std::ranges::find(interval.processes, finding.task, &TaskRow::id);
        const std::string name = name_of(*process);
        costs[label(options_.by, groups_.contains(name) ? name : kOther) + ',' +
              label("id", finding.id)] += finding.cost_ns;
    }
    for (const auto& [labels, cost_ns] : costs)
        set("finding_cost_ratio", "What a finding cost in the last interval, in seconds a second.",
            cost_ns / real(interval.duration_ns), labels);
}

void Metrics::count(const char* name, const char* help, double amount, const std::string& labels) {
    families_.try_emplace(name, Family{"counter", help, {}}).first->second.values[labels] += amount;
}

void Metrics::set(const char* name, const char* help, Figure value, const std::string& labels) {
    if (value)
        families_.try_emplace(name, Family{"gauge", help, {}}).first->second.values[labels] =
            *value;
}

std::string Metrics::render() const {
    std::string text;
    for (const auto& [name, family] : families_) {
        write_head(text, name, family.type, family.help);
        for (const auto& [labels, value] : family.values) write_value(text, name, labels, value);
    }
    render_groups(text);
    render_histograms(text);
    return text;
}

void Metrics::render_groups(std::string& text) const {
    for (std::size_t i = 0; i < kByCall.size(); i++) {
        const Column& source = column(kByCall[i].key);
        write_head(text, kByCall[i].name, "counter", source.help);
        for (const auto& [name, group] : groups_) {
            const std::string prefix = label(options_.by, name) + ",syscall=\"";
            for (const auto& [call, totals] : group.calls) {
                if (totals[i])
                    write_value(text, kByCall[i].name, prefix + call + '"',
                                in_base_unit(*totals[i], source.unit));
            }
        }
    }
    for (std::size_t i = 0; i < kByGroup.size(); i++) {
        const Column& source = column(kByGroup[i].key);
        write_head(text, kByGroup[i].name, "counter", source.help);
        for (const auto& [name, group] : groups_) {
            if (group.counters[i])
                write_value(text, kByGroup[i].name, label(options_.by, name),
                            in_base_unit(*group.counters[i], source.unit));
        }
    }
}

void Metrics::render_histograms(std::string& text) const {
    write_head(text, "syscall_duration_seconds", "histogram",
               "The whole cost of each timed call: crossing, kernel and wait.");
    for (const auto& [call, histogram] : histograms_) {
        const std::string labels = label("syscall", call);
        double so_far = 0;
        for (std::size_t i = 0; i <= kBounds; i++) {
            so_far += histogram.counts.at(i);
            write_value(
                text, "syscall_duration_seconds_bucket",
                fmt::format("{},le=\"{}\"", labels,
                            i < kBounds ? fmt::format("{}", real(bound_ns(i)) / 1e9) : "+Inf"),
                so_far);
        }
        write_value(text, "syscall_duration_seconds_sum", labels, histogram.sum_ns / 1e9);
        write_value(text, "syscall_duration_seconds_count", labels, so_far);
    }
}

}  // namespace systoll
