// The objects and paths of an Interval, by program.
#pragma once

#include <string>
#include <vector>

#include "core/interval.h"

namespace systoll {

// Some uses, added up.
struct UseTotal {
    UseSums sums{};
    double crossing_ns = 0;
    std::uint64_t read_bytes = 0;
    std::uint64_t written_bytes = 0;
    std::uint64_t moving_calls = 0;  // that return a count of bytes, and did not fail
    double polled_ns = 0;  // waits for a peer in a poll, which are its own and not the poll's

    UseTotal& operator+=(const UseTotal& more);
    [[nodiscard]] std::uint64_t calls() const { return sums[USE_COUNT]; }
    [[nodiscard]] double kernel_ns() const;
    [[nodiscard]] double cost_ns() const { return crossing_ns + kernel_ns(); }
    [[nodiscard]] double wait_ns() const {
        return std::max(0.0, real(sums[USE_WAIT_NS]) + polled_ns);
    }
    [[nodiscard]] double time_ns() const { return cost_ns() + wait_ns(); }
    [[nodiscard]] Figure read_hit_pct(std::uint64_t page_bytes) const;
};

struct CallUse {
    Call call = 0;
    UseTotal total;
};

struct ObjectRow {
    const ProgramRow* program = nullptr;
    ObjectRef object;
    UseTotal total = {};
    TaskId busiest = {};  // of the program's processes
    std::uint64_t busiest_calls = 0;
    absl::InlinedVector<CallUse, 1> calls = {};  // the dearest first; a path's row has one
    std::uint32_t error = 0;                     // of a path's row

    [[nodiscard]] std::string name() const { return object ? object->name : "(other)"; }
    // For people.
    [[nodiscard]] std::string label() const;
};

// The part of a Sample, which says only that objects were traced.
struct ObjectSample : InRows {};

struct ObjectReport {
    std::vector<ObjectRow> objects;
    std::vector<ObjectRow> paths;  // the most looked up first
    // The most calls of one syscall that a row can have lost to "other".
    std::uint64_t objects_missing = 0;
    std::uint64_t paths_missing = 0;
    bool is_partial = false;
};

ObjectReport report_objects(const Sample& sample, const View& view, const Interval& interval);

}  // namespace systoll
