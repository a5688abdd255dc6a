#include "report/json.h"

#include <cmath>

#include "base/json_writer.h"
#include "model/columns.h"
#include "model/groups.h"
#include "report/diagnosis.h"
#include "report/hypervisor.h"
#include "report/json_parts.h"
#include "report/memory.h"

namespace systoll {
namespace {

void write_costs(JsonWriter& json, const Costs& costs, bool is_task) {
    for (const Column& column : columns()) {
        if (is_task || !column.tasks_only) json.field(column.key, column.read_as_keyed(costs));
    }
    json.key("errnos").object([&] {
        for (const auto& [name, count] : costs.errnos()) json.field(name, count);
    });
}

void write_syscalls(JsonWriter& json, const std::vector<SyscallRow>& rows) {
    json.key("syscalls").objects(rows, [&](const SyscallRow& row) {
        json.field("name", call_name(row.call));
        json.field("abi", call_abi_name(row.call));
        write_costs(json, row.costs, false);
    });
}

void write_task(JsonWriter& json, std::string_view id_key, const TaskRow& row) {
    json.field(id_key, row.id.shown());
    json.field("comm", row.comm);
    json.field("exited", row.exited);
    if (row.id.is_exited_group()) json.field("exits", row.exits);
    write_costs(json, row.costs, true);
    write_syscalls(json, row.syscalls);
}

void write_overhead(JsonWriter& json, const Overhead& overhead) {
    json.key("overhead").object([&] {
        json.field("probe_ns", overhead.probe_ns);
        json.field("target_pct", overhead.target_pct);
        json.field("bystander_calls", overhead.bystander_calls);
        json.field("bystander_ns", std::round(overhead.bystander_ns));
        json.field("self_cpu_ns", overhead.self_cpu_ns);
        json.field("host_pct", overhead.host_pct);
        json.field("busiest_cpu_pct", overhead.busiest_cpu_pct);
        json.field("map_bytes", overhead.map_bytes);
    });
}

void write_budget(JsonWriter& json, const Interval& interval) {
    const auto write_group = [&](probe_group group) {
        json.field("coverage_pct", interval.coverage_pct(group));
        json.field("error_pct", interval.error_pct(group));
    };
    const double budget_pct = interval.coverage.budget_pct;
    write_group(GROUP_SYSCALLS);
    json.key("budget").object([&] {
        json.field("limit_pct", budget_pct > 0 ? Figure(budget_pct) : std::nullopt);
        json.field("windows", interval.coverage.windows);
        for (const GroupName& each : kGroups) {
            if (each.group != GROUP_SYSCALLS && each.text != nullptr)
                json.key(each.key).object([&] { write_group(each.group); });
        }
    });
}

void write_probe_costs(JsonWriter& json, const std::optional<Calibration>& probes) {
    json.field("probe_ns", probes ? Figure(std::round(probes->probe_ns)) : std::nullopt);
    json.field("bystander_ns", probes ? Figure(std::round(probes->bystander_ns)) : std::nullopt);
    json.field("other_tracer", probes ? std::optional(probes->other_tracer) : std::nullopt);
}

void write_unavailable(JsonWriter& json, const Interval& interval) {
    const HypervisorReport& hypervisor = interval.hypervisor;
    const std::array<std::pair<const char*, const std::string&>, 8> reasons{{
        {"cache", interval.cache.unavailable},
        {"reclaim", interval.reclaim.unavailable},
        {"interrupts", interval.no_interrupts},
        {"proxies", hypervisor.proxies.unavailable},
        {"xen", hypervisor.xen.unavailable},
        {"kvm", hypervisor.kvm.unavailable},
        {"stacks", interval.inspection.no_stacks},
        {"slow", interval.inspection.no_slow_calls},
    }};
    json.key("unavailable").object([&] {
        for (const auto& [key, reason] : reasons) {
            if (!reason.empty()) json.field(key, reason);
        }
    });
}

void write_host_costs(JsonWriter& json, const HostCosts& costs) {
    const double crossing_ns = costs.crossing_ns.median;
    json.field("crossing_ns", whole(crossing_ns));
    json.field("crossing_p10_ns", whole(costs.crossing_ns.low));
    json.field("crossing_p90_ns", whole(costs.crossing_ns.high));
    json.field("way_in_ns",
               whole(costs.split ? Figure(crossing_ns * costs.split->share_in()) : std::nullopt));
    json.field("way_out_ns", whole(costs.split ? Figure(crossing_ns * (1 - costs.split->share_in()))
                                               : std::nullopt));
    json.field("seccomp_ns", whole(costs.seccomp_ns));
    json.field("clock_vdso_ns", whole(costs.clock_vdso_ns));
    json.field("clock_syscall_ns", whole(costs.clock_syscall_ns));
    json.field("minor_fault_ns", whole(costs.minor_fault_ns));
    json.field("switch_ns", whole(costs.switch_ns));
    json.field("vm_exit_ns", whole(costs.vm_exit_ns));
    json.field("vdso_serves_clock", costs.vdso_serves_clock);
    write_probe_costs(json, costs.probes);
    json.field("probe_unavailable",
               costs.probes ? std::nullopt : std::optional(costs.why_no_probes));
}

void write_host(JsonWriter& json, const Host& host) {
    json.field("kernel", host.kernel);
    json.field("cpu", host.cpu);
    json.field("pti", host.pti);
    json.field("clocksource", host.clocksource);
    json.field("hypervisor", host.hypervisor);
    json.field("seccomp", host.seccomp);
    json.key("mitigations").object([&] {
        for (const auto& [name, state] : host.mitigations) json.field(name, state);
    });
}

}  // namespace

void write_counters(JsonWriter& json, const PerfCounts& counters) {
    json.key("counters").object([&] {
        json.field("task_clock_ns", counters.task_clock_ns);
        json.field("cycles", counters.cycles);
        json.field("instructions", counters.instructions);
        json.field("unavailable", counters.unavailable.empty()
                                      ? std::nullopt
                                      : std::optional(counters.unavailable));
    });
}

void write_interval(JsonWriter& json, const Interval& interval) {
    json.field("duration_ns", interval.duration_ns);
    json.field("estimated", interval.is_estimated());
    write_budget(json, interval);
    json.key("calibration").object([&] {
        const Calibration& costs = interval.calibration;
        const bool has_spread = costs.crossing_high_ns > 0;
        json.field("crossing_ns", std::round(costs.crossing_ns));
        json.field("crossing_low_ns",
                   whole(has_spread ? Figure(costs.crossing_low_ns) : std::nullopt));
        json.field("crossing_high_ns",
                   whole(has_spread ? Figure(costs.crossing_high_ns) : std::nullopt));
        write_probe_costs(json, costs);
    });
    json.key("lost").object([&] {
        json.field("total", interval.lost_total());
        for (const Loss& loss : interval.losses) json.field(loss.key, loss.count);
    });
    write_overhead(json, interval.overhead);
    write_memory(json, interval);
    json.key("hypervisor").object([&] { write_hypervisor(json, interval.hypervisor); });
    json.field("interrupts_lower_bound", interval.misses_interrupts());
    if (interval.counters) write_counters(json, *interval.counters);
    write_unavailable(json, interval);
    write_diagnosis(json, interval);
    write_syscalls(json, interval.syscalls);
    json.key("processes").objects(interval.processes, [&](const ProcessRow& process) {
        write_task(json, "pid", process);
        json.field("cgroup", process.cgroup.empty() ? std::nullopt : std::optional(process.cgroup));
        json.field("seccomp", process.seccomp);

        if (!interval.by_thread) return;
        json.key("threads").objects(
            process.threads, [&](const TaskRow& thread) { write_task(json, "tid", thread); });
    });
}

std::string interval_json(const Interval& interval) {
    return document([&](JsonWriter& json) { write_interval(json, interval); });
}

std::string calibration_json(const Host& host, const HostCosts& costs) {
    return document([&](JsonWriter& json) {
        json.key("calibration").object([&] { write_host_costs(json, costs); });
        json.key("host").object([&] { write_host(json, host); });
    });
}

std::string checks_json(const std::vector<Check>& checks) {
    return document([&](JsonWriter& json) {
        json.field("can_trace", can_trace(checks));
        json.key("checks").objects(checks, [&](const Check& check) {
            json.field("name", check.name);
            json.field("required", check.required);
            json.field("passed", check.passed);
            json.field("finding", check.finding);
            json.field("remedy", check.passed || check.remedy.empty()
                                     ? std::nullopt
                                     : std::optional(check.remedy));
        });
    });
}

}  // namespace systoll
