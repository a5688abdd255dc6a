// What one row counted over a span of time, as the kernel counted it.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "abi.h"
#include "model/syscall_table.h"

namespace systoll {

struct Cell {
    std::uint32_t index;
    std::uint64_t count;
};

struct Tally {
    std::array<std::uint64_t, ROW_SUMS> sums{};
    std::uint64_t max_ns = 0;
    std::vector<Cell> cells;  // the non-zero ones, by index

    void merge(const Tally& other);

    [[nodiscard]] std::span<const Cell> time_cells() const;
    [[nodiscard]] std::span<const Cell> errno_cells() const;
    // The time that `fraction` of the timed events did not exceed.
    [[nodiscard]] std::optional<double> percentile_ns(double fraction) const;
};

// The middle of a histogram bucket.
std::uint64_t bucket_middle_ns(std::uint32_t bucket);

using RowKey = std::uint64_t;
using Tallies = std::map<RowKey, Tally>;

inline Call call_of(RowKey key) {
    return key & 0xffff;
}

inline std::uint32_t detail_of(RowKey key) {
    return key >> 32;
}

inline row_kind kind_of(RowKey key) {
    return static_cast<row_kind>(key >> 16 & 0xffff);
}

}  // namespace systoll
