#include "core/overview.h"
#include "gen/report.h"
#include "render/json.h"

namespace systoll {
namespace {

void write_latency(JsonWriter& json, const Latency& latency) {
    json.field("kind", latency.kind);
    json.field("count", latency.tally.sums[SUM_COUNT]);
    json.field("mean_ns", latency.mean_ns());
    json.field("p50_ns", latency.tally.percentile_ns(0.5));
    json.field("p90_ns", latency.tally.percentile_ns(0.9));
    json.field("p99_ns", latency.tally.percentile_ns(0.99));
    json.field("max_ns", latency.tally.percentile_ns(1));
    json.key("histogram").objects(latency.tally.time_cells(), [&](const Cell& bucket) {
        json.field("ns", bucket_middle_ns(bucket.index - CELL_TIME));
        json.field("count", bucket.count);
    });
}

void write_per_operation(JsonWriter& json, const PerOperation& each) {
    json.field("syscalls", each.syscalls);
    json.field("crossing_ns", each.crossing_ns);
    json.field("kernel_ns", each.kernel_ns);
    json.field("wait_ns", each.wait_ns);
    json.field("added_pages", each.added_pages);
    json.field("evicted_pages", each.evicted_pages);
    json.field("dropped_pages", each.dropped_pages);
}

void write_residency(JsonWriter& json, const Residency& cache) {
    json.field("asked", cache.asked);
    json.field("start", cache.start());
    json.field("pages", cache.pages);
    json.field("start_pages", cache.start_pages);
    json.field("end_pages", cache.end_pages);
    json.field("growth_pages", cache.growth_pages());
}

void write_point(JsonWriter& json, const SeriesPoint& point) {
    json.field("end_ns", point.end_ns);
    json.field("duration_ns", point.duration_ns);
    json.field("ops", point.ops);
    json.field("ops_per_second", point.ops_per_second());
    json.field("kswapd_cpu_ns", point.kswapd_cpu_ns);
    json.field("evicted_pages", point.evicted_pages);
    json.field("cached_pages", point.cached_pages);
}

void write_part(JsonWriter& json, const PartResult& part) {
    json.field("name", part.name);
    json.field("group", part.group);
    json.field("jobs", part.jobs);
    json.field("duration_ns", part.duration_ns);
    for (std::size_t i = 0; i < part.kinds.size(); i++) {
        const PartResult::Kind& kind = part.kinds.at(i);
        json.key(PartResult::kKindNames.at(i)).object([&] {
            json.field("count", kind.count);
            json.field("bytes", kind.bytes);
            json.field("per_second", ratio(1e9, kind.count, part.duration_ns));
            json.field("p50_ns", kind.p50_ns);
            json.field("p99_ns", kind.p99_ns);
        });
    }
}

void write_workload(JsonWriter& json, const WorkloadRun& run) {
    const WorkloadResult& result = run.result;
    json.field("name", result.name);
    json.field("description", result.description);
    json.field("jobs", result.jobs);
    json.field("ops", result.ops);
    json.field("ops_per_second", result.ops_per_second);
    json.field("ns_per_op", result.ops > 0 ? Figure(result.ns_per_op) : std::nullopt);
    json.field("bytes_per_op", result.bytes_per_op);
    json.field("failure", result.failure);
    json.field("counts_agree", run.counts_agree());
    json.key("syscalls").objects(run.call_checks(), [&](const CallCheck& check) {
        json.field("name", call_name(check.call));
        json.field("calls", check.own);
        json.field("traced_calls", check.traced);
    });
    write_table(json.key("counters"), counters_record(result.counters), result.page_bytes);
    json.key("per_op").object([&] { write_per_operation(json, run.per_operation()); });
    json.key("latency").objects(result.latencies,
                                [&](const Latency& latency) { write_latency(json, latency); });
    if (result.residency)
        json.key("residency").object([&] { write_residency(json, *result.residency); });
    if (!result.groups.empty()) {
        json.field("ramp_ops", result.ramp_ops);
        for (const auto& [key, parts] :
             {std::pair("job_results", &result.job_results), std::pair("groups", &result.groups)})
            json.key(key).objects(*parts, [&](const PartResult& part) { write_part(json, part); });
    }
    json.key("series").objects(result.series,
                               [&](const SeriesPoint& point) { write_point(json, point); });
}

void write_run(JsonWriter& json, const WorkloadRun& run) {
    if (run.trace) write_interval(json, *run.trace);
    json.key("workload").object([&] { write_workload(json, run); });
}

void write_variant(JsonWriter& json, const SweepVariant& variant) {
    json.field("value", variant.value);
    json.field("not_run", variant.unavailable);
    json.key("ops_per_second").array([&] {
        for (const WorkloadRun& run : variant.runs) json.value(run.result.ops_per_second);
    });
    if (!variant.runs.empty()) write_run(json, variant.middle_run());
}

}  // namespace

std::string workload_json(const WorkloadRun& run) {
    return document([&](JsonWriter& json) { write_run(json, run); });
}

std::string sweep_json(const Sweep& sweep) {
    return document([&](JsonWriter& json) {
        json.key("sweep").object([&] {
            json.field("option", sweep.option);
            json.key("variants").objects(sweep.variants, [&](const SweepVariant& variant) {
                write_variant(json, variant);
            });
        });
    });
}

}  // namespace systoll
