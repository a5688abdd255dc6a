#include "model/findings.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/clock.h"
#include "base/units.h"

namespace systoll {
namespace {

constexpr std::size_t kMostFindings = 100;
constexpr double kShortestStarvationNs = 100 * kMillisecond;

void find_starvation(const Interval& interval, const ProcessRow& process,
                     std::vector<Finding>& findings) {
    const Usage& usage = *process.costs.usage;
    const double span_ns = real(interval.duration_ns);
    const double runnable_ns = real(usage[USAGE_RUNNABLE_NS]);
    const double cpu_ns = real(usage[USAGE_CPU_NS]);
    // The cgroup's figure is summed over CPUs and over all its processes. A throttled thread is
    // runnable, so this process's part is at most its own wait for a CPU.
    const double throttled_ns = std::min(runnable_ns, real(usage[USAGE_THROTTLED_NS]));
    const bool throttled = cpu_ns >= span_ns / 50 && throttled_ns >= 0.2 * (cpu_ns + runnable_ns);
    const bool queued = runnable_ns >= 0.3 * span_ns && runnable_ns >= 1.5 * cpu_ns;
    if ((!throttled && !queued) || runnable_ns < kShortestStarvationNs) return;
    Finding& finding = findings.emplace_back(finding_about("cpu-starved", process, runnable_ns));
    finding.evidence = fmt::format(
        "ran for {} and waited {} for a CPU, not for a device; its cgroup{} was {}",
        format_time(*process.costs.cpu_ns), format_time(runnable_ns),
        process.cgroup.empty() ? "" : " " + process.cgroup,
        throttled_ns > 0 ? "throttled for up to " + format_time(throttled_ns) + " of that"
                         : "not throttled");
    finding.remedy = throttled
                         ? "Raise the cgroup's CPU limit (cpu.max), or run fewer threads in it"
                         : "Give it more CPUs or a higher weight, or move its rivals";
}

}  // namespace

std::string Finding::text() const {
    std::string text = fmt::format("{} ({}) {}. {}.", comm, task.text(), evidence, remedy);
    if (gain_pct)
        return text +
               fmt::format(" Expected gain: about {} of its CPU time.", format_percent(*gain_pct));
    return gain_ns ? text + fmt::format(" Expected gain: up to {}.", format_time(*gain_ns)) : text;
}

Finding finding_about(std::string_view id, const ProcessRow& process, double cost_ns) {
    return {id, process.id, process.comm, "", "", cost_ns};
}

std::vector<Finding> diagnose(const Interval& interval) {
    std::vector<Finding> findings;
    for (const ProcessRow& process : interval.processes) {
        if (!process.costs.usage || !process.costs.cpu_ns) continue;
        find_in_syscalls(interval, process, findings);
        find_in_memory(interval, process, findings);
        find_starvation(interval, process, findings);
    }
    find_in_hypervisor(interval, findings);
    std::ranges::sort(findings, std::greater{}, [](const Finding& finding) {
        return std::tuple(finding.cost_ns, finding.id, finding.task);
    });
    findings.resize(std::min(findings.size(), kMostFindings));
    return findings;
}

}  // namespace systoll
