// The io_uring operations of an Interval.
#pragma once

#include <vector>

#include "core/interval.h"

namespace systoll {

// The part of a Sample, which says only that rings were traced.
struct RingSample : InRows {};

struct OperationRow {
    const ProgramRow* program = nullptr;  // none in a total
    std::uint32_t opcode = 0;
    Tally tally = {};
    std::uint64_t handed_over = 0;  // to workers
};

struct RingObjectRow {
    const ProgramRow* program = nullptr;
    std::uint32_t opcode = 0;
    ObjectRef object;
    UseSums sums{};
};

struct RingProgramRow {
    const ProgramRow* program = nullptr;
    std::uint64_t operations = 0;
    std::uint64_t handed_over = 0;
    std::uint64_t entries = 0;  // calls of io_uring_enter
};

// Each list has the most operations first.
struct RingReport {
    std::vector<OperationRow> totals;
    std::vector<OperationRow> operations;
    std::vector<RingObjectRow> objects;
    std::vector<RingProgramRow> programs;
};

RingReport report_rings(const Sample& sample, const View& view, const Interval& interval);

}  // namespace systoll
