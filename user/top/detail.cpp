#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "base/units.h"
#include "core/columns.h"
#include "top/grid.h"
#include "top/panels.h"

namespace systoll {
namespace {

struct Bin {
    std::string label;
    std::uint64_t count = 0;
};

// Neighbouring cells are merged, by twos, until they fit. `edge` names a cell's lower bound.
template <typename Edge>
std::vector<Bin> bins_of(std::span<const Cell> cells, std::size_t most, const Edge& edge) {
    if (cells.empty()) return {};
    std::uint32_t step = 1;
    while (cells.back().index / step - cells.front().index / step >= std::max<std::size_t>(most, 2))
        step *= 2;
    std::vector<Bin> bins;
    const std::uint32_t first = cells.front().index / step;
    for (std::uint32_t bin = first; bin <= cells.back().index / step; bin++)
        bins.push_back({edge(bin * step)});
    for (const Cell& cell : cells) bins[cell.index / step - first].count += cell.count;
    return bins;
}

Screen chart(const std::string& title, const std::vector<Bin>& bins, std::size_t width,
             const Canvas& canvas) {
    if (bins.empty()) return {};
    std::uint64_t most = 1;
    std::size_t label_width = 7;
    for (const Bin& bin : bins) {
        most = std::max(most, bin.count);
        label_width = std::max(label_width, bin.label.size());
    }
    Screen lines(1);
    lines[0].add(" " + title, Role::kHeading).fit(width, Role::kHeading);
    const double room = real(width - std::min(width, label_width + 9));
    for (const Bin& bin : bins) {
        const auto length =
            static_cast<std::size_t>(std::ceil(room * real(bin.count) / real(most)));
        lines.emplace_back()
            .add(pad_left(bin.label, label_width + 1), Role::kLabel)
            .add(pad_left(format_count(real(bin.count)), 7) + ' ')
            .add(canvas.glyphs(Role::kHeldUp, length), Role::kLabel);
    }
    return lines;
}

Screen summary(const Costs& costs, const Canvas& canvas) {
    Screen lines(1);
    for (const char* key :
         {"calls", "calls_per_second", "calls_error_pct", "errors", "bytes", "in_flight",
          "crossing_ns", "kernel_ns", "blocked_ns", "runnable_ns", "p50_ns", "p99_ns", "max_ns"}) {
        const Column& source = column(key);
        if (!source.read(costs)) continue;
        Line item;
        item.add(" " + std::string(source.heading) + ' ', Role::kLabel)
            .add(source.text(costs) + ' ', Role::kValue);
        if (lines.back().width() + item.width() > canvas.width) lines.emplace_back();
        lines.back().add(item);
    }
    lines.emplace_back().add(" ").add(time_bar(costs, canvas.width - 2, canvas));
    return lines;
}

std::vector<Bin> error_bins(const Costs& costs, std::size_t most) {
    std::vector<Bin> bins;
    for (const auto& [name, count] : costs.errnos()) bins.push_back({name, count});
    std::ranges::sort(bins, std::greater{}, &Bin::count);
    bins.resize(std::min(bins.size(), most));
    return bins;
}

}  // namespace

Screen detail_lines(const Costs& costs, const Canvas& canvas, std::size_t room) {
    Screen lines = summary(costs, canvas);
    const std::size_t rows = room - std::min(room, lines.size() + 1);
    const std::vector<Bin> errors = error_bins(costs, std::max<std::size_t>(1, rows / 3));
    const std::vector<Bin> sizes = bins_of(
        costs.tally.size_cells(), rows - std::min(rows, errors.size() + 1), [](std::uint32_t cell) {
            return cell > CELL_SIZE
                       ? format_bytes(std::ldexp(1, static_cast<int>(cell - CELL_SIZE) - 1))
                       : "0";
        });
    const std::size_t half = canvas.width / 2;
    Screen right = chart("BYTES A CALL, FROM", sizes, canvas.width - half, canvas);
    for (const Line& line : chart("ERRORS", errors, canvas.width - half, canvas))
        right.push_back(line);
    const std::size_t width = right.empty() ? canvas.width : half - 1;
    Screen left =
        chart("COST OF A CALL, FROM",
              bins_of(costs.tally.time_cells(), rows,
                      [](std::uint32_t cell) { return format_time(real(bucket_start_ns(cell))); }),
              width, canvas);
    left.resize(std::max(left.size(), right.size()));
    for (std::size_t i = 0; i < right.size(); i++) left[i].fit(half).add(right[i]);
    lines.insert(lines.end(), left.begin(), left.end());
    return lines;
}

}  // namespace systoll
