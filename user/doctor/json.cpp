#include "render/json.h"

#include "doctor/doctor.h"

namespace systoll {
namespace {

void write_probe_costs(JsonWriter& json, const std::optional<Calibration>& probes) {
    json.field("probe_ns", probes ? Figure(std::round(probes->probe_ns)) : std::nullopt);
    json.field("bystander_ns", probes ? Figure(std::round(probes->bystander_ns)) : std::nullopt);
    json.field("other_tracer", probes ? std::optional(probes->other_tracer) : std::nullopt);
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
