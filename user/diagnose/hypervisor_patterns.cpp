// Crossings into a hypervisor.
#include <algorithm>

#include "diagnose/patterns.h"
#include "subjects/hypervisor_names.h"
#include "subjects/kvm/report.h"
#include "subjects/traps/report.h"
#include "subjects/xen/report.h"

namespace systoll {
namespace {

// No exit takes much less.
constexpr double kLeastExitNs = kMicrosecond;

// How many events a program caused, and how much of that was in each place.
struct Events {
    const Scope& scope;
    double count = 0;
    std::map<std::string, double> by_place = {};

    void add(TaskId id, double more, const std::string& place, double weight) {
        if (!scope.processes.contains(id)) return;
        count += more;
        by_place[place] += weight;
    }
    [[nodiscard]] std::string commonest() const {
        return std::ranges::max_element(by_place, {}, [](const auto& each) { return each.second; })
            ->first;
    }
};

// That time is a part of its CPU time, and first of its time in the kernel.
Found heavy(const Scope& scope, std::string_view id, double ns, std::string evidence,
            std::string remedy) {
    Claim claim =
        scope.spread(ns, [](const TreeLeaf& leaf) { return leaf.branch == Branch::kKernel; });
    claim += scope.spread(ns - claim.ns(),
                          [](const TreeLeaf& leaf) { return leaf.branch == Branch::kOwnCode; });
    if (claim.ns() < kSmallShare * scope.cpu_ns()) return {};
    return Match{id, claim, std::move(evidence), std::move(remedy), "", false, true, "Hypervisor"};
}

}  // namespace

Found find_hypercalls(const Scope& scope) {
    const auto& xen = scope.interval->of<XenReport>();
    if (!xen) return {};
    Events events{scope};
    for (const Charge& row : xen->events.rows) {
        const double sign = row.name == "batch" || row.name == "pte_write" ? 1
                            : row.name == "batched_pte_write"              ? -1
                                                                           : 0;
        events.add(row.id, sign * real(row.count), row.place, sign * real(row.count));
    }
    if (events.count < kRepeatedCalls) return {};
    const double ns =
        std::min(scope.cpu_ns(), events.count * scope.interval->calibration.crossing_ns);
    return heavy(
        scope, "hypercall-heavy", ns,
        fmt::format(
            "made at least {} hypercalls, mostly for {}; at a crossing each, that is up to {}",
            format_count(events.count), events.commonest(), format_time(ns)),
        "Run the guest as PVH or HVM, where page tables and switches need no hypercall; or reuse "
        "mappings and switch less");
}

Found find_vm_exits(const Scope& scope) {
    const auto& kvm = scope.interval->of<KvmReport>();
    if (!kvm) return {};
    Events exits{scope};
    for (const VcpuRow& vcpu : kvm->vcpus) {
        for (const auto& [named, tally] : vcpu.reasons) {
            if (!is_halt(named))
                exits.add(vcpu.id, real(tally.sums[SUM_COUNT]), hypervisor_name(named),
                          real(tally.sums[SUM_SPENT_NS]));
        }
    }
    if (exits.count < kRepeatedCalls) return {};
    double ns = 0;
    for (const auto& [reason, reason_ns] : exits.by_place) ns += reason_ns;
    return heavy(scope, "exit-heavy", ns,
                 fmt::format("spent {} handling {} VM exits, mostly for {}", format_time(ns),
                             format_count(exits.count), exits.commonest()),
                 "Use virtio in place of emulated devices, turn on APICv or AVIC, and back the "
                 "guest with huge pages");
}

Found find_exit_proxies(const Scope& scope) {
    const auto& guest = scope.interval->of<GuestReport>();
    const double many = kManyExits * std::max(1.0, scope.span_ns() / kSecond);
    if (!guest || !guest->proxies || scope.cpu_ns() < many * kLeastExitNs) return {};
    Events events{scope};
    for (const Charge& row : guest->proxies->events.rows)
        if (scope.processes.contains(row.id))
            events.add(row.id, real(row.count), row.name + " in " + row.place, real(row.count));
    // Under a budget, the fewest that it may have caused. A lone window can stand for any rate, and
    // so can an earlier span's.
    const bool is_estimated = scope.interval->coverage.is_estimated(GROUP_TRAPS);
    const double error =
        scope.interval->error_pct(GROUP_TRAPS).value_or(is_estimated ? 100 : 0) / 100;
    if (events.count * (1 - error) < many) return {};
    Found match =
        heavy(scope, "exit-heavy", events.count * kLeastExitNs,
              fmt::format("caused {} events that usually exit to the hypervisor, mostly {}",
                          format_count(events.count), events.commonest()),
              "Sleep and wake threads less often, and unmap less; systoll calibrate gives the cost "
              "of one exit");
    if (match) match->saves_at_most = false;
    return match;
}

}  // namespace systoll
