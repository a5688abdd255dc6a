#include "compare/run_summary.h"

#include <fmt/core.h>

#include <array>

#include "base/text.h"
#include "subjects/cache/report.h"
#include "subjects/objects/report.h"
#include "subjects/reclaim/report.h"
#include "subjects/xen/report.h"

namespace systoll {
namespace {

using enum Metric;

constexpr std::size_t kLongestObjectName = 22;

struct Kind {
    std::string_view id;
    const char* label;  // of the name
    Unit unit;
    bool is_amount;
};

const Kind& kind_of_metric(Metric metric) {
    static constexpr std::array kKinds{
        Kind{"wall_time", "wall time", Unit::kTime, true},
        Kind{"task_clock", "task clock", Unit::kTime, true},
        Kind{"cycles", "cycles", Unit::kCount, true},
        Kind{"instructions", "instructions", Unit::kCount, true},
        Kind{"latency", "latency", Unit::kTime, false},
        Kind{"calls", "calls", Unit::kCount, true},
        Kind{"call_cost", "cost", Unit::kTime, false},
        Kind{"pages", "pages", Unit::kCount, true},
        Kind{"kswapd_cpu", "kswapd CPU", Unit::kTime, true},
        Kind{"stall_time", "memory stalls", Unit::kTime, true},
        Kind{"hypercalls", "hypercalls", Unit::kCount, false},
        Kind{"object_calls", "calls", Unit::kCount, true},
        Kind{"object_time", "time", Unit::kTime, true},
    };
    return kKinds.at(static_cast<std::size_t>(metric));
}

class Summariser {
public:
    explicit Summariser(RunSummary& run) : run_(run) {}

    void put(Metric metric, const std::string& name, Figure value) {
        if (value) run_.values[{metric, name}] = *value * (is_amount(metric) ? run_.resolution : 1);
    }

    void add_counters(const PerfCounts& counters) {
        put(kTaskClock, "", counters.task_clock_ns);
        put(kCycles, "", counters.cycles);
        put(kInstructions, "", counters.instructions);
    }

    void add_workload(const WorkloadResult& workload) {
        put(kWallTime, "", workload.ns_per_op * real(workload.ops));
        add_counters(workload.counters);
        for (const Latency& latency : workload.latencies) {
            if (latency.tally.sums[SUM_COUNT] == 0) continue;
            put(kLatency, latency.kind, latency.mean_ns());
            run_.distributions[{kLatency, latency.kind}] = latency.tally;
        }
    }

    void add_syscalls(const Interval& trace) {
        put(kCalls, "", trace.total.calls());
        for (const SyscallRow& row : trace.syscalls) {
            if (row.costs.calls() == 0) continue;
            const std::string name = call_label(row.call);
            put(kCalls, name, row.costs.calls());
            if (!row.costs.kernel_ns() || trace.total.cpu_cost_ns() <= 0) continue;
            put(kCallCost, name, row.costs.cpu_cost_ns() / row.costs.sum(SUM_COUNT));
            run_.cost_shares[name] = row.costs.cpu_cost_ns() / trace.total.cpu_cost_ns();
            run_.distributions[{kCallCost, name}] = row.costs.tally;
        }
    }

    // Programs that share an object are added up.
    void add_objects(const Interval& trace) {
        const Maybe<ObjectReport>& report = trace.of<ObjectReport>();
        if (!report) return;
        run_.has_every_object = true;
        const double all_ns = trace.total.cpu_cost_ns() + trace.total.sum(SUM_BLOCKED_NS);
        for (const ObjectRow& row : report->objects) {
            run_.has_every_object &= row.object != nullptr;
            if (!row.object) continue;
            run_.values[{kObjectCalls, row.label()}] += real(row.total.calls()) * run_.resolution;
            run_.values[{kObjectTime, row.label()}] += row.total.time_ns() * run_.resolution;
            run_.object_shares[row.label()] += row.total.time_ns() / std::max(1.0, all_ns);
        }
    }

    void add_subjects(const Interval& trace) {
        if (const auto& cache = trace.of<CacheReport>()) {
            put(kPages, "added", cache->targets[PAGES_ADDED]);
            put(kPages, "evicted", cache->targets[PAGES_EVICTED]);
            put(kPages, "refaulted", cache->refaulted_pages());
        }
        if (const auto& reclaim = trace.of<ReclaimReport>()) {
            put(kKswapdCpu, "", reclaim->kswapd.cpu_ns);
            put(kStallTime, "", reclaim->targets.ns);
        }
        const Maybe<XenReport>& xen = trace.of<XenReport>();
        if (!xen) return;
        for (const XenCause& cause : xen->causes)
            put(kHypercalls, cause.name, cause.each(cause.hypercalls()));
        for (const XenCause& cause : xen->syscalls)
            put(kHypercalls, cause.name, cause.each(cause.hypercalls()));
    }

private:
    RunSummary& run_;
};

}  // namespace

RunSummary summarise(const RecordingHeader& header, const Sample& total,
                     const std::optional<WorkloadResult>& workload) {
    RunSummary run;
    run.host = header.host;
    run.started_unix_s = header.started_unix_s;
    run.workload = workload ? workload->description : header.program;
    run.traced = total.calibration.crossing_ns > 0;
    run.crossing_ns = total.calibration.crossing_ns;
    Summariser summariser(run);
    if (workload) {
        run.basis = Basis::kOperation;
        run.resolution = 1 / std::max(1.0, real(workload->ops));
        summariser.add_workload(*workload);
    } else if (header.program.empty()) {
        run.basis = Basis::kSecond;
        run.resolution = 1e9 / std::max(1.0, real(total.duration_ns));
    } else {
        summariser.put(kWallTime, "", total.duration_ns);
        if (total.counters) summariser.add_counters(*total.counters);
    }
    if (!run.traced) return run;
    const Interval trace = make_interval(total, {});
    run.estimated = trace.is_estimated();
    run.lost = trace.lost_total();
    if (!run.values.contains({kTaskClock, ""})) summariser.put(kTaskClock, "", trace.total.cpu_ns);
    summariser.add_syscalls(trace);
    summariser.add_subjects(trace);
    summariser.add_objects(trace);
    run.parts = {costs_of(total, trace, run.basis == Basis::kSecond ? 0 : 1 / run.resolution)};
    return run;
}

std::string_view basis_name(Basis basis) {
    constexpr std::array kNames{"run", "operation", "second"};
    return kNames.at(static_cast<std::size_t>(basis));
}

std::string_view metric_id(Metric metric) {
    return kind_of_metric(metric).id;
}

Unit unit_of(Metric metric) {
    return kind_of_metric(metric).unit;
}

bool is_amount(Metric metric) {
    return kind_of_metric(metric).is_amount;
}

std::string metric_label(const MetricKey& key, Basis basis) {
    constexpr std::array kSuffixes{"", "/op", "/s"};
    const Kind& kind = kind_of_metric(key.metric);
    if (key.metric == kHypercalls) return "hypercalls/" + key.name;
    std::string name = key.name.empty() && key.metric == kCalls ? "all" : key.name;
    if (key.metric >= kObjectCalls) name = clip_front(printable(name), kLongestObjectName);
    return fmt::format("{}{}{}{}", name, name.empty() ? "" : " ", kind.label,
                       kind.is_amount ? kSuffixes.at(static_cast<std::size_t>(basis)) : "");
}

}  // namespace systoll
