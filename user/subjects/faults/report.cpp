#include "subjects/faults/report.h"

#include <algorithm>
#include <map>

#include "core/uses.h"
#include "core/wait_rules.h"

namespace systoll {
namespace {

void add_program(FaultReport& report, const ProgramRow& program, const Sample& sample) {
    const Costs& costs = program.costs();
    const Figure no_wait = costs.counts_waits ? Figure(0) : std::nullopt;
    OutsideRow outside{&program, no_wait, no_wait};
    std::map<std::string, MappingRow> mappings;
    const auto row_of = [&](const ObjectRef& file) -> MappingRow& {
        const MappingRow empty{&program, file, {}, {}, no_wait};
        return mappings.try_emplace(file ? file->name : "", empty).first->second;
    };
    const auto add = [](Figure& sum, std::uint64_t ns) { sum = sum.value_or(0) + real(ns); };
    const auto add_use = [&](RowKey key, const ObjectRef& object, const UseSums& sums) {
        if (kind_of(key) == ROW_MAPPING) add_sums(row_of(object).sums, sums);
        if (kind_of(key) != ROW_WAIT || call_of(key) != CALL_NONE || !object ||
            object->kind.empty())
            return;
        add(object->kind == "exit" ? outside.exit_wait_ns : outside.fault_wait_ns,
            sums[USE_WAIT_NS]);
        if (object->kind == "file") add(row_of(object).wait_ns, sums[USE_WAIT_NS]);
    };
    for (const ProcessRow* member : program.members)
        for_each_use(sample.processes.at(member->id), add_use);
    const Usage usage = costs.usage.value_or(Usage{});
    for (auto& [name, row] : mappings) {
        if (const Figure all_ns = costs.sampled_ns(USAGE_FAULT_SAMPLES))
            row.cpu_ns =
                ratio(*all_ns, row.sums[MAPPING_SAMPLES], usage[USAGE_FAULT_SAMPLES]).value_or(0);
        report.mappings.push_back(row);
    }
    if (outside.time_ns() > 0) report.programs.push_back(outside);
}

}  // namespace

FaultReport report_faults(const Sample& sample, const View& /*view*/, const Interval& interval) {
    FaultReport report{{}, {}, sample.of<FaultSample>()->no_files};
    for (const ProgramRow& program : interval.programs) add_program(report, program, sample);
    std::ranges::sort(report.programs, std::greater{}, &OutsideRow::time_ns);
    std::ranges::sort(report.mappings, std::greater{}, [](const MappingRow& row) {
        return std::pair(row.time_ns(), row.sums[USE_COUNT]);
    });
    return report;
}

}  // namespace systoll
