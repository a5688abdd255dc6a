#include "subjects/xen/report.h"

#include <algorithm>

#include "subjects/hypervisor_names.h"

namespace systoll {
namespace {

constexpr std::array<const char*, XEN_EVENTS> kXenEventNames{
    "batch", "pte_write", "batched_pte_write", "tlb_flush", "descriptor_write"};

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

}  // namespace

std::uint64_t XenCounts::unbatched_pte_writes() const {
    return events[XEN_PTE_WRITE] - std::min(events[XEN_PTE_WRITE], events[XEN_BATCHED_PTE_WRITE]);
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

}  // namespace systoll
