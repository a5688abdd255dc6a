#include "model/hypervisor_report.h"

#include <algorithm>
#include <map>

#include "model/hypervisor_names.h"

namespace systoll {
namespace {

constexpr std::array<const char*, EXIT_PROXIES> kProxyNames{"timer_write", "ipi_write",
                                                            "remote_tlb_flush"};
constexpr std::array<const char*, XEN_EVENTS> kXenEventNames{
    "batch", "pte_write", "batched_pte_write", "tlb_flush", "descriptor_write"};

std::string place_of(Call call, const char* outside_any_call) {
    if (call == CALL_SWITCH) return "context_switch";
    return call == CALL_NONE ? outside_any_call : call_label(call);
}

template <typename Visit>
void for_each_row(const Sample& sample, row_kind kind, const Visit& visit) {
    for (const auto& [id, process] : sample.processes) {
        for (const auto& [key, tally] : process.rows) {
            if (kind_of(key) == kind) visit(id, process, key, tally);
        }
    }
}

template <typename Name>
Charges charges_of(const Sample& sample, row_kind kind, const char* outside_any_call,
                   const Name& name_of) {
    Charges charges;
    std::map<std::string, std::uint64_t> totals;
    for_each_row(
        sample, kind, [&](TaskId id, const ProcessSample& process, RowKey key, const Tally& tally) {
            const NamedCount count{name_of(detail_of(key)), tally.sums[SUM_COUNT]};
            totals[count.name] += count.count;
            charges.rows.push_back(
                {count, id, task_name(id, process.comm), place_of(call_of(key), outside_any_call)});
        });
    for (const auto& [name, count] : totals) charges.totals.push_back({name, count});
    std::ranges::sort(charges.totals, std::greater{}, &NamedCount::count);
    std::ranges::sort(charges.rows, std::greater{}, &NamedCount::count);
    return charges;
}

void add(XenCounts& into, const XenCounts& more) {
    into.operations += more.operations;
    for (std::size_t i = 0; i < XEN_EVENTS; i++) into.events[i] += more.events[i];
}

std::map<Call, XenCause> xen_by_cause(const Sample& sample) {
    std::map<Call, XenCause> causes{{CALL_SWITCH, {}}, {CALL_NONE, {}}};
    for (const auto& [id, process] : sample.processes) {
        causes[CALL_SWITCH].occurrences +=
            process.usage[USAGE_VOLUNTARY_SWITCHES] + process.usage[USAGE_INVOLUNTARY_SWITCHES];
        causes[CALL_NONE].occurrences +=
            process.usage[USAGE_MINOR_FAULTS] + process.usage[USAGE_MAJOR_FAULTS];
        for (const auto& [key, tally] : process.rows) {
            const std::uint64_t count = tally.sums[SUM_COUNT];
            if (kind_of(key) == ROW_SYSCALL) causes[call_of(key)].occurrences += count;
            if (kind_of(key) == ROW_XEN_OPERATION) causes[call_of(key)].operations += count;
            if (kind_of(key) == ROW_XEN_EVENT)
                causes[call_of(key)].events.at(detail_of(key)) += count;
        }
    }
    for (auto& [call, cause] : causes) cause.name = place_of(call, "page_fault");
    return causes;
}

XenReport report_xen(const Sample& sample) {
    XenReport report;
    report.operations = charges_of(sample, ROW_XEN_OPERATION, "page_fault", [](std::uint32_t op) {
        return hypervisor_name(make_named(NAMES_XEN_HYPERCALLS, op & 0xffff));
    });
    report.events = charges_of(sample, ROW_XEN_EVENT, "page_fault",
                               [](std::uint32_t event) { return kXenEventNames.at(event); });
    for_each_row(sample, ROW_XEN_EVENT,
                 [&](TaskId, const ProcessSample&, RowKey key, const Tally& tally) {
                     if (detail_of(key) == XEN_BATCH) report.batches.merge(tally);
                 });
    XenCause any_syscall;
    any_syscall.name = "syscall";
    for (const auto& [call, cause] : xen_by_cause(sample)) {
        add(report.total, cause);
        if (call >= CALL_SWITCH) {
            report.causes.push_back(cause);
            continue;
        }
        add(any_syscall, cause);
        any_syscall.occurrences += cause.occurrences;
        if (cause.hypercalls() + cause.operations > 0) report.syscalls.push_back(cause);
    }
    report.causes.push_back(any_syscall);
    std::ranges::sort(report.syscalls, std::greater{}, &XenCounts::hypercalls);
    return report;
}

void add_exits(Exits& exits, std::uint32_t named, const Tally& tally) {
    const auto known = std::ranges::find(exits.reasons, named, &ExitRow::named);
    (known != exits.reasons.end() ? *known : exits.reasons.emplace_back(ExitRow{named, {}}))
        .tally.merge(tally);
    exits.count += tally.sums[SUM_COUNT];
    (is_halt(named) ? exits.halt_ns : exits.work_ns) += tally.sums[SUM_SPENT_NS];
}

void sort_reasons(Exits& exits) {
    std::ranges::sort(exits.reasons, std::greater{},
                      [](const ExitRow& row) { return row.tally.sums[SUM_COUNT]; });
}

KvmReport report_kvm(const Sample& sample) {
    KvmReport report;
    std::map<std::pair<TaskId, Call>, VcpuRow> vcpus;
    for_each_row(sample, ROW_KVM_EXIT,
                 [&](TaskId id, const ProcessSample& process, RowKey key, const Tally& tally) {
                     VcpuRow& vcpu =
                         vcpus
                             .try_emplace(
                                 {id, call_of(key)},
                                 VcpuRow{{}, id, task_name(id, process.comm), call_of(key)})
                             .first->second;
                     add_exits(vcpu, detail_of(key), tally);
                     add_exits(report.exits, detail_of(key), tally);
                 });
    sort_reasons(report.exits);
    for (auto& [key, vcpu] : vcpus) sort_reasons(report.vcpus.emplace_back(std::move(vcpu)));
    std::ranges::sort(report.vcpus, std::greater{}, &Exits::work_ns);

    std::map<std::uint32_t, std::uint64_t> hypercalls;
    for_each_row(sample, ROW_KVM_HYPERCALL,
                 [&](TaskId, const ProcessSample&, RowKey key, const Tally& tally) {
                     hypercalls[detail_of(key)] += tally.sums[SUM_COUNT];
                 });
    for (const auto& [named, count] : hypercalls) report.hypercalls.push_back({named, count});
    std::ranges::sort(report.hypercalls, std::greater{}, &HypercallRow::count);
    return report;
}

}  // namespace

std::uint64_t XenCounts::unbatched_pte_writes() const {
    return events[XEN_PTE_WRITE] - std::min(events[XEN_PTE_WRITE], events[XEN_BATCHED_PTE_WRITE]);
}

HypervisorReport report_hypervisor(const Sample& sample) {
    HypervisorReport report;
    report.platform = sample.platform;
    report.steal_ns = sample.steal_ns;
    if (sample.steal_ns)
        report.steal_pct = ratio(100, *sample.steal_ns, sample.duration_ns * sample.cpus);
    report.proxies.unavailable = sample.proxies.unavailable;
    report.xen.unavailable = sample.xen.unavailable;
    report.kvm.unavailable = sample.kvm.unavailable;
    if (sample.proxies) {
        report.proxies.data = {
            charges_of(sample, ROW_PROXY, "interrupt_or_fault",
                       [](std::uint32_t proxy) { return kProxyNames.at(proxy); }),
            sample.proxies->skipped_runs};
    }
    if (sample.xen) report.xen.data = report_xen(sample);
    if (sample.kvm) report.kvm.data = report_kvm(sample);
    return report;
}

}  // namespace systoll
