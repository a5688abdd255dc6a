// Findings about hypercalls and VM exits.
#include <fmt/core.h>

#include <algorithm>

#include "base/units.h"
#include "model/findings.h"
#include "model/hypervisor_names.h"

namespace systoll {
namespace {

constexpr double kFewestEvents = 1000;
constexpr double kHeavyShare = 0.05;  // of the process's CPU time
constexpr double kHeavyProxiesASecond = 50'000;
// No exit takes much less. It only ranks the finding.
constexpr double kLeastExitNs = 1000;

struct Events {
    double count = 0;
    std::map<std::string, double> by_place;

    [[nodiscard]] std::string commonest() const {
        return std::ranges::max_element(by_place, {},
                                        [](const auto& entry) { return entry.second; })
            ->first;
    }
};

const ProcessRow* process_with(const Interval& interval, TaskId id) {
    const auto found = std::ranges::find(interval.processes, id, &TaskRow::id);
    return found != interval.processes.end() && found->costs.cpu_ns ? &*found : nullptr;
}

// A PV syscall goes through Xen too, so a crossing is a rough price for a hypercall. It errs high.
void find_hypercalls(const Interval& interval, std::vector<Finding>& findings) {
    std::map<TaskId, Events> by_process;
    for (const Charge& row : interval.hypervisor.xen->events.rows) {
        const double sign = row.name == "batch" || row.name == "pte_write" ? 1
                            : row.name == "batched_pte_write"              ? -1
                                                                           : 0;
        by_process[row.id].count += sign * real(row.count);
        by_process[row.id].by_place[row.place] += sign * real(row.count);
    }
    for (const auto& [id, events] : by_process) {
        const ProcessRow* process =
            events.count >= kFewestEvents ? process_with(interval, id) : nullptr;
        if (process == nullptr) continue;
        const double cpu_ns = *process->costs.cpu_ns;
        const double cost_ns = std::min(cpu_ns, events.count * interval.calibration.crossing_ns);
        if (cost_ns < kHeavyShare * cpu_ns) continue;
        Finding& finding =
            findings.emplace_back(finding_about("hypercall-heavy", *process, cost_ns));
        finding.evidence = fmt::format(
            "made at least {} hypercalls, mostly for {}; at a crossing each, that is up to {}",
            format_count(events.count), events.commonest(), format_time(cost_ns));
        finding.remedy =
            "Run the guest as PVH or HVM, where page tables and switches need no hypercall; or "
            "reuse mappings and switch less";
        finding.gain_ns = cost_ns;
    }
}

void find_exits(const Interval& interval, std::vector<Finding>& findings) {
    std::map<TaskId, Events> by_process;
    std::map<TaskId, double> work_ns;
    for (const VcpuRow& vcpu : interval.hypervisor.kvm->vcpus) {
        work_ns[vcpu.id] += real(vcpu.work_ns);
        for (const auto& [named, tally] : vcpu.reasons) {
            if (is_halt(named)) continue;
            by_process[vcpu.id].count += real(tally.sums[SUM_COUNT]);
            by_process[vcpu.id].by_place[hypervisor_name(named)] += real(tally.sums[SUM_SPENT_NS]);
        }
    }
    for (const auto& [id, exits] : by_process) {
        const ProcessRow* process =
            exits.count >= kFewestEvents ? process_with(interval, id) : nullptr;
        if (process == nullptr || work_ns[id] < kHeavyShare * *process->costs.cpu_ns) continue;
        Finding& finding =
            findings.emplace_back(finding_about("exit-heavy", *process, work_ns[id]));
        finding.evidence =
            fmt::format("spent {} handling {} VM exits, mostly for {}", format_time(work_ns[id]),
                        format_count(exits.count), exits.commonest());
        finding.remedy =
            "Use virtio in place of emulated devices, turn on APICv or AVIC, and back the guest "
            "with huge pages";
        finding.gain_ns = work_ns[id];
    }
}

void find_proxies(const Interval& interval, std::vector<Finding>& findings) {
    std::map<TaskId, Events> by_process;
    for (const Charge& row : interval.hypervisor.proxies->events.rows) {
        by_process[row.id].count += real(row.count);
        by_process[row.id].by_place[row.name + " in " + row.place] += real(row.count);
    }
    const double fewest =
        std::max(kFewestEvents, kHeavyProxiesASecond * real(interval.duration_ns) / 1e9);
    for (const auto& [id, events] : by_process) {
        const ProcessRow* process = events.count >= fewest ? process_with(interval, id) : nullptr;
        if (process == nullptr) continue;
        Finding& finding = findings.emplace_back(
            finding_about("exit-heavy", *process, events.count * kLeastExitNs));
        finding.evidence =
            fmt::format("caused {} events that usually exit to the hypervisor, mostly {}",
                        format_count(events.count), events.commonest());
        finding.remedy =
            "Sleep and wake threads less often, and unmap less; systoll calibrate gives the cost "
            "of one exit";
    }
}

}  // namespace

void find_in_hypervisor(const Interval& interval, std::vector<Finding>& findings) {
    if (interval.hypervisor.xen) find_hypercalls(interval, findings);
    if (interval.hypervisor.kvm) find_exits(interval, findings);
    if (interval.hypervisor.proxies) find_proxies(interval, findings);
}

}  // namespace systoll
