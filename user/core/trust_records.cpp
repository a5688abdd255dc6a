// The figures of the tracer itself, for JSON and metrics.
#include "core/groups.h"
#include "core/overview.h"

namespace systoll {
namespace {

Field gauge(const char* name, const char* help, Unit unit = Unit::kCount) {
    return Field::json("", unit).served({.name = name, .help = help, .is_gauge = true});
}

Layout<Interval> coverage_layout(probe_group group) {
    return Layout<Interval>()
        .add(Field::json("coverage_pct"),
             [=](const Interval& it) { return it.coverage_pct(group); })
        .add(Field::json("error_pct"), [=](const Interval& it) { return it.error_pct(group); });
}

Table span_record(const Interval& interval) {
    return coverage_layout(GROUP_SYSCALLS)
        .add(Field::json("duration_ns"), &Interval::duration_ns)
        .add(Field::json("summary"), &Interval::summary)
        .add(gauge("estimated", "1 if the last interval was scaled up from windows.")
                 .keyed("estimated"),
             &Interval::is_estimated)
        .add(gauge("coverage_ratio", "The share of the last interval that the syscall probes saw.",
                   Unit::kPercent),
             [](const Interval& it) { return it.coverage_pct(); })
        .add(
            gauge("error_ratio", "The 95% error bar on the last interval's calls.", Unit::kPercent),
            [](const Interval& it) { return it.error_pct().value_or(0); })
        .add(Field::json("", Unit::kTime)
                 .served({"estimated_seconds_total", "Time for which the figures are estimates."}),
             [](const Interval& it) { return it.is_estimated() ? it.duration_ns : 0; })
        .record(interval)
        .at("");
}

Table budget_record(const Coverage& coverage) {
    const auto if_budgeted = [](const Coverage& it, double value) {
        return it.budget_pct > 0 ? Figure(value) : std::nullopt;
    };
    return Layout<Coverage>()
        .add(gauge("budget_ratio", "The share of any CPU that tracing may take.", Unit::kPercent)
                 .keyed("limit_pct"),
             [=](const Coverage& it) { return if_budgeted(it, it.budget_pct); })
        .add(Field::json("windows"), &Coverage::windows)
        .add(Field::json("", Unit::kTime)
                 .served({"busiest_cpu_seconds_total",
                          "What the probes and attaching them took of the busiest CPU."}),
             [=](const Coverage& it) { return if_budgeted(it, real(it.busiest_cpu_ns)); })
        .record(coverage)
        .at("budget");
}

Table calibration_record(const Calibration& costs) {
    const auto rounded = [](double Calibration::* cost) {
        return [=](const Calibration& it) { return whole(it.*cost); };
    };
    const auto if_spread = [](double Calibration::* end) {
        return [=](const Calibration& it) {
            return it.crossing_high_ns > 0 ? whole(it.*end) : std::nullopt;
        };
    };
    return Layout<Calibration>()
        .add(Field::json("crossing_ns"), rounded(&Calibration::crossing_ns))
        .add(Field::json("crossing_low_ns"), if_spread(&Calibration::crossing_low_ns))
        .add(Field::json("crossing_high_ns"), if_spread(&Calibration::crossing_high_ns))
        .add(Field::json("probe_ns"), rounded(&Calibration::probe_ns))
        .add(Field::json("bystander_ns"), rounded(&Calibration::bystander_ns))
        .add(Field::json("other_tracer"), &Calibration::other_tracer)
        .add(gauge("crossing_seconds", "What a null syscall costs when nobody is tracing.",
                   Unit::kTime),
             &Calibration::crossing_ns)
        .add(gauge("probe_call_seconds", "What the probes add to a target's syscall.", Unit::kTime),
             &Calibration::probe_ns)
        .record(costs)
        .at("calibration");
}

Table loss_record(const Interval& interval) {
    Layout<Interval> layout;
    layout.add(Field::json("total"), &Interval::lost_total);
    for (const Loss& loss : interval.losses) {
        layout.add(
            Field::json(loss.key).served(
                {"lost_events_total", "Events that were not counted in full.", "cause", loss.key}),
            [&loss](const Interval&) { return loss.count; });
    }
    return layout.record(interval).at("lost");
}

Table overhead_record(const Overhead& overhead) {
    const auto paid_by = [](const char* key, const char* payer) {
        return Field::json(key, Unit::kTime)
            .served({"overhead_seconds_total", "CPU time that tracing took.", "payer", payer});
    };
    return Layout<Overhead>()
        .add(paid_by("probe_ns", "targets"), &Overhead::probe_ns)
        .add(Field::json("target_pct"), &Overhead::target_pct)
        .add(Field::json("bystander_calls"), &Overhead::bystander_calls)
        .add(paid_by("bystander_ns", "bystanders"),
             [](const Overhead& it) { return whole(it.bystander_ns); })
        .add(paid_by("self_cpu_ns", "systoll"), &Overhead::self_cpu_ns)
        .add(Field::json("host_pct"), &Overhead::host_pct)
        .add(Field::json("busiest_cpu_pct"), &Overhead::busiest_cpu_pct)
        .add(Field::json("map_bytes"), &Overhead::map_bytes)
        .record(overhead)
        .at("overhead");
}

}  // namespace

std::vector<Table> trust_records(const Interval& interval) {
    std::vector<Table> records{span_record(interval), budget_record(interval.coverage),
                               calibration_record(interval.calibration), loss_record(interval),
                               overhead_record(interval.overhead)};
    for (const auto& [group, key, text] : kGroups) {
        if (group != GROUP_SYSCALLS && text != nullptr)
            records.push_back(
                coverage_layout(group).record(interval).at(std::string("budget.") + key));
    }
    if (interval.counters) records.push_back(counters_record(*interval.counters));
    return records;
}

}  // namespace systoll
