#include "render/metrics.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "base/version.h"
#include "core/columns.h"
#include "core/overview.h"

namespace systoll {
namespace {

constexpr const char* kOther = "other";
// When the series have run out, a name that has been idle this long gives up its own.
constexpr std::uint64_t kLongIdleNs = 3600 * kSecond;
// A subject's metric has this many series, however few --max-series allows the programs.
constexpr std::uint64_t kFewestTableSeries = 200;
constexpr unsigned kLastPower = 34;
constexpr const char* kCallTimes = "syscall_duration_seconds";

using Columns = std::vector<const Column*>;

// Those that are served under that kind of name.
template <const char* Column::* kMetric>
const Columns& served() {
    static const Columns found = [] {
        Columns all;
        for (const Column& column : columns()) {
            if (column.*kMetric != nullptr) all.push_back(&column);
        }
        return all;
    }();
    return found;
}

double in_base_unit(double value, Unit unit) {
    if (unit == Unit::kPercent) return value / 100;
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

std::optional<double> served_value(const Value& value, Unit unit) {
    if (const auto* number = std::get_if<Number>(&value)) return in_base_unit(number->value, unit);
    if (const auto* flag = std::get_if<bool>(&value)) return *flag ? 1 : 0;
    return std::nullopt;
}

std::string labels_of(const Table& table, std::size_t row, const MetricSpec& spec, bool as_other) {
    std::vector<std::string> labels;
    if (!spec.label.empty()) labels.push_back(label(spec.label, spec.label_value));
    for (std::size_t i = 0; i < table.fields().size(); i++) {
        if (const std::string_view name = table.fields()[i].label; !name.empty())
            labels.push_back(label(name, as_other ? kOther : table.text(row, i)));
    }
    return join(labels, ",");
}

void add_columns(std::vector<Figure>& totals, const Columns& sources, const Costs& costs) {
    totals.resize(sources.size());
    for (std::size_t i = 0; i < sources.size(); i++) {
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
    histograms_.emplace(
        kCallTimes,
        Histograms{"The whole cost of each timed call: crossing, kernel and wait.", 8, 2});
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
    drop_idle_series();
    // They come dearest first, so those get the series that are left.
    for (const ProcessRow& process : interval.processes) add_process(process);
    for (const SyscallRow& row : interval.syscalls) {
        if (!row.costs.tally.time_cells().empty())
            histograms_.at(kCallTimes).add(label("syscall", call_label(row.call)), row.costs.tally);
    }
    std::erase_if(families_, [](const auto& entry) { return entry.second.is_of_last_interval; });
    set("last_sample_timestamp_seconds", "When the figures were last brought up to date.",
        real(unix_ns) / 1e9);
    for (const Section& section : publish(interval)) {
        for (const Table& table : section.tables) {
            add_table(table);
            if (table.columns->times) add_histograms(table);
        }
    }
    add_findings(interval);
}

std::string Metrics::name_of(const ProcessRow& process) const {
    const CgroupLabels& labels = *process.labels;
    std::string name = process.comm;
    if (options_.by == "cgroup") name = process.cgroup;
    if (options_.by == "container") name = labels.container;
    if (options_.by == "pod")
        name = labels.pod_namespace.empty() ? labels.pod : labels.pod_namespace + '/' + labels.pod;
    if (options_.by == "unit") name = labels.unit;
    return name.empty() || process.id.is_overflow() ? kOther : printable(name);
}

void Metrics::add_process(const ProcessRow& process) {
    if (process.costs.calls() == 0 && process.costs.cpu_ns <= 0 &&
        process.costs.sum(SUM_BLOCKED_NS) == 0 && process.costs.events.is_empty())
        return;
    std::string name = name_of(process);
    if (!groups_.contains(name) && series_ >= options_.most_series) name = kOther;
    const auto [entry, is_new] = groups_.try_emplace(name);
    Group& group = entry->second;
    series_ += is_new && name != kOther ? 1 : 0;  // which pays for its first syscall too
    group.active_at_ns = elapsed_ns_;
    add_columns(group.counters, served<&Column::task_metric>(), process.costs);
    for (const SyscallRow& row : process.syscalls) {
        if (row.costs.calls() == 0 && row.costs.sum(SUM_BLOCKED_NS) == 0) continue;
        const std::string call = call_label(row.call);
        const bool needs_one =
            name != kOther && !group.calls.empty() && !group.calls.contains(call);
        const bool fits = !needs_one || series_ < options_.most_series;
        series_ += needs_one && fits ? 1 : 0;
        add_columns((fits ? group : groups_[kOther]).calls[call], served<&Column::call_metric>(),
                    row.costs);
    }
}

std::size_t Metrics::Histograms::bounds() const {
    return (kLastPower - first_power) / step + 1;
}

Metrics::Histogram& Metrics::Histograms::add(const std::string& labels, const Tally& times) {
    Histogram& histogram = series[labels];
    histogram.counts.resize(bounds() + 1);
    std::size_t bound = 0;
    for (const Cell& cell : times.time_cells()) {
        while (bound < bounds() && bucket_start_ns(cell.index) >= bound_ns(bound)) bound++;
        histogram.counts.at(bound) += real(cell.count);
        histogram.sum_ns += real(cell.count) * real(bucket_middle_ns(cell.index));
    }
    return histogram;
}

// Each row takes a series for each bound, and three more.
void Metrics::add_histograms(const Table& table) {
    const MetricSpec& spec = table.columns->histogram;
    Histograms& family =
        histograms_.try_emplace(spec.name, Histograms{spec.help, 16, 1}).first->second;
    const std::size_t room =
        std::max(options_.most_series, kFewestTableSeries) / (family.bounds() + 3) - 1;
    if (family.series.size() >= room)
        std::erase_if(family.series, [&](const auto& entry) {
            return elapsed_ns_ > entry.second.active_at_ns + kLongIdleNs;
        });
    for (std::size_t row = 0; row < table.rows.size(); row++) {
        const Tally& times = table.columns->times(table.rows[row]);
        if (times.time_cells().empty()) continue;
        std::string labels = labels_of(table, row, spec, false);
        if ((family.series.size() >= room && !family.series.contains(labels)) ||
            names_one_past_the_cap(table, row))
            labels = labels_of(table, row, spec, true);
        family.add(labels, times).active_at_ns = elapsed_ns_;
    }
}

void Metrics::add_table(const Table& table) {
    const std::vector<Field>& fields = table.fields();
    for (std::size_t i = 0; i < fields.size(); i++) {
        const MetricSpec& spec = fields[i].metric;
        for (std::size_t row = 0; row < table.rows.size() && spec.name != nullptr; row++) {
            const std::optional<double> value = served_value(table.cell(row, i), fields[i].unit);
            if (!value) continue;
            const Family blank{spec.is_gauge ? "gauge" : "counter",
                               spec.help != nullptr ? spec.help : fields[i].help,
                               {}};
            Family& family = families_.try_emplace(spec.name, blank).first->second;
            std::string labels = labels_of(table, row, spec, false);
            if ((is_full(family) && !family.values.contains(labels)) ||
                names_one_past_the_cap(table, row))
                labels = labels_of(table, row, spec, true);
            family.is_of_last_interval = spec.is_gauge && !table.is_record;
            double& total = family.values[labels];
            total = !spec.is_gauge               ? total + *value
                    : family.is_of_last_interval ? std::max(total, *value)
                                                 : *value;
            family.active_at_ns[labels] = elapsed_ns_;
        }
    }
}

bool Metrics::names_one_past_the_cap(const Table& table, std::size_t row) const {
    const auto name = std::ranges::find(table.fields(), options_.by, &Field::label);
    return name != table.fields().end() &&
           !groups_.contains(printable(table.text(row, name - table.fields().begin())));
}

bool Metrics::is_full(const Family& family) const {
    return family.values.size() >= std::max(options_.most_series, kFewestTableSeries);
}

void Metrics::drop_idle_series() {
    for (auto& [name, family] : families_) {
        if (!is_full(family)) continue;
        std::erase_if(family.active_at_ns, [&, &values = family.values](const auto& series) {
            return elapsed_ns_ > series.second + kLongIdleNs && values.erase(series.first) > 0;
        });
    }
}

void Metrics::add_findings(const Interval& interval) {
    families_.erase("finding_cost_ratio");
    std::map<std::string, double> costs;
    for (const Finding& finding : interval.findings) {
        const std::string name = name_of(*finding.program.sum);
        costs[label(options_.by, groups_.contains(name) ? name : kOther) + ',' +
              label("id", finding.id)] += finding.cost_ns;
    }
    for (const auto& [labels, cost_ns] : costs)
        set("finding_cost_ratio", "What a finding cost in the last interval, in seconds a second.",
            cost_ns / real(interval.duration_ns), labels);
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
    for (std::size_t i = 0; i < served<&Column::call_metric>().size(); i++) {
        const Column& source = *served<&Column::call_metric>()[i];
        write_head(text, source.call_metric, "counter", source.help);
        for (const auto& [name, group] : groups_) {
            const std::string prefix = label(options_.by, name) + ",syscall=\"";
            for (const auto& [call, totals] : group.calls) {
                if (totals[i])
                    write_value(text, source.call_metric, prefix + call + '"',
                                in_base_unit(*totals[i], source.unit));
            }
        }
    }
    for (std::size_t i = 0; i < served<&Column::task_metric>().size(); i++) {
        const Column& source = *served<&Column::task_metric>()[i];
        write_head(text, source.task_metric, "counter", source.help);
        for (const auto& [name, group] : groups_) {
            if (i < group.counters.size() && group.counters[i])
                write_value(text, source.task_metric, label(options_.by, name),
                            in_base_unit(*group.counters[i], source.unit));
        }
    }
}

void Metrics::render_histograms(std::string& text) const {
    for (const auto& [name, family] : histograms_) {
        write_head(text, name, "histogram", family.help);
        const std::string bucket = name + "_bucket";
        for (const auto& [labels, histogram] : family.series) {
            double so_far = 0;
            for (std::size_t i = 0; i <= family.bounds(); i++) {
                so_far += histogram.counts.at(i);
                write_value(text, bucket,
                            fmt::format("{},le=\"{}\"", labels,
                                        i < family.bounds()
                                            ? fmt::format("{}", real(family.bound_ns(i)) / 1e9)
                                            : "+Inf"),
                            so_far);
            }
            write_value(text, name + "_sum", labels, histogram.sum_ns / 1e9);
            write_value(text, name + "_count", labels, so_far);
        }
    }
}

}  // namespace systoll
