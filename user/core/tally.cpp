#include "core/tally.h"

#include <algorithm>
#include <cmath>

namespace systoll {
namespace {

std::span<const Cell> cells_between(std::span<const Cell> cells, std::uint32_t first,
                                    std::uint32_t end) {
    return {std::ranges::lower_bound(cells, first, {}, &Cell::index),
            std::ranges::lower_bound(cells, end, {}, &Cell::index)};
}

}  // namespace

void Tally::merge(const Tally& other) {
    for (std::size_t i = 0; i < sums.size(); i++) sums[i] += other.sums[i];
    max_ns = std::max(max_ns, other.max_ns);
    estimated |= other.estimated;
    cut_off += other.cut_off;
    unseen += other.unseen;
    error += other.error;
    if (cells.empty()) {
        cells = other.cells;
        return;
    }
    std::size_t at = 0;
    for (const Cell& cell : other.cells) {
        while (at < cells.size() && cells[at].index < cell.index) at++;
        if (at < cells.size() && cells[at].index == cell.index) {
            cells[at].count += cell.count;
        } else {
            cells.insert(cells.begin() + static_cast<std::ptrdiff_t>(at), cell);
        }
    }
}

void Tally::scale(double factor) {
    const auto errno_total = [this] {
        std::uint64_t total = 0;
        for (const Cell& cell : errno_cells()) total += cell.count;
        return total;
    };
    const std::uint64_t unnamed_errors =
        sums[SUM_ERRORS] - std::min(sums[SUM_ERRORS], errno_total());
    for (std::size_t i = 0; i < sums.size(); i++) {
        if (i != SUM_PROBE_NS) sums[i] = scaled(sums[i], factor);
    }
    for (Cell& cell : cells) cell.count = scaled(cell.count, factor);
    cells.erase(std::ranges::remove(cells, 0U, &Cell::count).begin(), cells.end());
    sums[SUM_ERRORS] = errno_total() + scaled(unnamed_errors, factor);
    cut_off = scaled(cut_off, factor);
    estimated = true;
}

std::optional<std::uint64_t> Tally::seen() const {
    if (unseen == 0 && error.size() > 0) return std::nullopt;
    return sums[SUM_COUNT] - std::min(sums[SUM_COUNT], unseen);
}

std::span<const Cell> Tally::time_cells() const {
    return cells_between(cells, CELL_TIME, CELL_TIME + TIME_BUCKETS);
}

std::span<const Cell> Tally::errno_cells() const {
    return cells_between(cells, CELL_ERRNO, CELL_ERRNO + ERRNO_CELLS);
}

std::span<const Cell> Tally::size_cells() const {
    return cells_between(cells, CELL_SIZE, CELL_SIZE + SIZE_BUCKETS);
}

std::optional<double> Tally::percentile_ns(double fraction) const {
    const std::span<const Cell> buckets = time_cells();
    std::uint64_t total = 0;
    for (const Cell& bucket : buckets) total += bucket.count;
    // The calls that were cut off may all lie above it, so they must be few beside those that do.
    const double above = (1 - fraction) * static_cast<double>(total);
    if (estimated && static_cast<double>(cut_off) >= above / 2) return std::nullopt;
    // With fewer than three expected above it, the sample may well hold none that are.
    if (unseen > 0 && (1 - fraction) * real(seen().value_or(0)) < 3) return std::nullopt;
    const auto rank = static_cast<std::uint64_t>(std::ceil(fraction * static_cast<double>(total)));
    if (total > 0 && rank >= total) return max_ns;
    std::uint64_t seen = 0;
    for (const Cell& bucket : buckets) {
        seen += bucket.count;
        if (seen >= rank) return std::min(bucket_middle_ns(bucket.index - CELL_TIME), max_ns);
    }
    return std::nullopt;
}

std::uint64_t bucket_start_ns(std::uint32_t bucket) {
    constexpr std::uint32_t kPerOctave = 1 << TIME_SUB_BITS;
    if (bucket < 2 * kPerOctave) return bucket;
    return std::uint64_t{kPerOctave + bucket % kPerOctave} << (bucket / kPerOctave - 1);
}

std::uint64_t bucket_middle_ns(std::uint32_t bucket) {
    return (bucket_start_ns(bucket) + bucket_start_ns(bucket + 1) - 1) / 2;
}

}  // namespace systoll
