#include "subjects/rings/report.h"

#include <algorithm>
#include <map>

#include "core/uses.h"
#include "ring_abi.h"

namespace systoll {
namespace {

using Operations = std::map<std::uint32_t, OperationRow>;

void add_row(Operations& operations, const ProgramRow* program, RowKey key, const Tally& tally) {
    const std::uint32_t opcode = detail_of(key) % RING_OPCODES;
    OperationRow& row = operations.try_emplace(opcode, OperationRow{program, opcode}).first->second;
    if (detail_of(key) / RING_OPCODES == RING_COMPLETION) {
        row.tally.merge(tally);
    } else {
        row.handed_over += tally.sums[SUM_COUNT];
    }
}

void add_program(RingReport& report, Operations& totals, const ProgramRow& program,
                 const Sample& sample) {
    Operations operations;
    std::map<Uses::key_type, RingObjectRow> objects;
    RingProgramRow sum{&program};
    for (const ProcessRow* member : program.members) {
        const ProcessSample& process = sample.processes.at(member->id);
        for (const auto& [key, tally] : process.rows) {
            if (kind_of(key) == ROW_SYSCALL && call_class(call_of(key)) == CLASS_RING)
                sum.entries += tally.sums[SUM_COUNT];
            if (kind_of(key) != ROW_RING) continue;
            add_row(operations, &program, key, tally);
            add_row(totals, nullptr, key, tally);
        }
        for_each_use(process, [&](RowKey key, const ObjectRef& object, const UseSums& sums) {
            if (kind_of(key) != ROW_RING_USE) return;
            const RingObjectRow empty{&program, detail_of(key), object};
            add_sums(objects.try_emplace({hash_of(object), key}, empty).first->second.sums, sums);
        });
    }
    for (const auto& [opcode, row] : operations) {
        sum.operations += row.tally.sums[SUM_COUNT];
        sum.handed_over += row.handed_over;
        report.operations.push_back(row);
    }
    for (const auto& [key, row] : objects) report.objects.push_back(row);
    if (!operations.empty()) report.programs.push_back(sum);
}

}  // namespace

RingReport report_rings(const Sample& sample, const View& /*view*/, const Interval& interval) {
    RingReport report;
    Operations totals;
    for (const ProgramRow& program : interval.programs)
        add_program(report, totals, program, sample);
    for (const auto& [opcode, row] : totals) report.totals.push_back(row);
    const auto count_of = [](const OperationRow& row) { return row.tally.sums[SUM_COUNT]; };
    std::ranges::sort(report.totals, std::greater{}, count_of);
    std::ranges::sort(report.operations, std::greater{}, count_of);
    std::ranges::sort(report.objects, std::greater{},
                      [](const RingObjectRow& row) { return row.sums[USE_COUNT]; });
    std::ranges::sort(report.programs, std::greater{}, &RingProgramRow::operations);
    return report;
}

}  // namespace systoll
