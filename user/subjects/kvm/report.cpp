#include "subjects/kvm/report.h"

#include <algorithm>

#include "subjects/charges.h"
#include "subjects/hypervisor_names.h"

namespace systoll {
namespace {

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

}  // namespace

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

}  // namespace systoll
