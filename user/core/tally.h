// What one row counted over a span of time, as the kernel counted it.
#pragma once

#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "abi.h"
#include "base/flat_map.h"
#include "core/syscall_table.h"

namespace systoll {

struct Cell {
    std::uint32_t index;
    std::uint64_t count;
};

// On a host with thousands of processes, most rows grow in only a few cells between two Samples.
// Allocating those would be a quarter of systoll's own CPU time.
using Cells = absl::InlinedVector<Cell, 3>;

// An estimate from fewer calls than this is a rough one.
constexpr std::uint64_t kFewCalls = 30;

// How far an estimated count may be out, at 95% confidence.
struct ErrorBar {
    double chance_squared = 0;  // from where the windows fell; independent parts add up so
    double bias = 0;            // either way, and shared by the parts
    double doubted = 0;  // events that are known to have happened, but perhaps in another row

    ErrorBar& operator+=(const ErrorBar& other) {
        chance_squared += other.chance_squared;
        bias += other.bias;
        doubted += other.doubted;
        return *this;
    }
    [[nodiscard]] double size() const { return std::sqrt(chance_squared + bias * bias); }
};

struct Tally {
    std::array<std::uint64_t, ROW_SUMS> sums{};
    std::uint64_t max_ns = 0;
    Cells cells;  // the non-zero ones, by index

    // What follows is set only if some of it was scaled up from windows.
    bool estimated = false;
    std::uint64_t cut_off = 0;  // events that outlasted their window, and so are in no bucket
    std::uint64_t unseen = 0;   // of SUM_COUNT, those that no probe saw
    ErrorBar error;             // of SUM_COUNT

    void merge(const Tally& other);
    // Multiplies the counts and times, except the probes' own, which was really paid.
    void scale(double factor);

    // How many events the figures rest on. Unknown in the estimates of the first release.
    [[nodiscard]] std::optional<std::uint64_t> seen() const;
    [[nodiscard]] std::span<const Cell> time_cells() const;
    [[nodiscard]] std::span<const Cell> errno_cells() const;
    [[nodiscard]] std::span<const Cell> size_cells() const;
    // The time that `fraction` of the timed events did not exceed. Absent if the windows saw too
    // few, or cut too many.
    [[nodiscard]] std::optional<double> percentile_ns(double fraction) const;
};

inline double real(std::uint64_t count) {
    return static_cast<double>(count);
}

inline std::uint64_t scaled(std::uint64_t count, double factor) {
    return static_cast<std::uint64_t>(std::llround(real(count) * factor));
}

// The least time in a histogram bucket, and its middle.
std::uint64_t bucket_start_ns(std::uint32_t bucket);
std::uint64_t bucket_middle_ns(std::uint32_t bucket);

using RowKey = std::uint64_t;
using Tallies = FlatMap<RowKey, Tally>;

inline RowKey syscall_key(Call call) {
    return make_row_key(ROW_SYSCALL, 0, call);
}

inline Call call_of(RowKey key) {
    return key & 0xffff;
}

inline std::uint32_t detail_of(RowKey key) {
    return key >> 32;
}

// ROW_KINDS for one that a later release recorded.
inline row_kind kind_of(RowKey key) {
    return static_cast<row_kind>(std::min<RowKey>(key >> 16 & 0xffff, ROW_KINDS));
}

}  // namespace systoll
