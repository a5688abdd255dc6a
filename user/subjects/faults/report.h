// Kernel time outside any call: page faults, exit and workers.
#pragma once

#include <string>
#include <vector>

#include "core/interval.h"

namespace systoll {

// The part of a Sample, which says that ticks were sampled.
struct FaultSample {
    std::string no_files;  // why faults were not counted by file

    void extend(const FaultSample& /*later*/) {}
};

void describe(auto& io, FaultSample& sample) {
    io.field("no_files", sample.no_files);
}

struct OutsideRow {
    const ProgramRow* program = nullptr;
    Figure fault_wait_ns = {};
    Figure exit_wait_ns = {};

    [[nodiscard]] double time_ns() const {
        return program->costs().other_kernel_ns().value_or(0) + fault_wait_ns.value_or(0) +
               exit_wait_ns.value_or(0);
    }
};

// One program's faults on one file.
struct MappingRow {
    const ProgramRow* program = nullptr;
    ObjectRef file;
    UseSums sums{};
    Figure cpu_ns = {};
    Figure wait_ns = {};

    [[nodiscard]] double time_ns() const { return cpu_ns.value_or(0) + wait_ns.value_or(0); }
};

// Each list has the most time first.
struct FaultReport {
    std::vector<OutsideRow> programs;
    std::vector<MappingRow> mappings;
    std::string no_files;
};

FaultReport report_faults(const Sample& sample, const View& view, const Interval& interval);

}  // namespace systoll
