// Lays the rows of a Listing out in the columns that there is room for.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "top/listing.h"
#include "top/screen.h"

namespace systoll {

class Grid {
public:
    // The names' columns are sized for `rows`.
    Grid(const Listing& listing, std::span<const Row* const> rows, std::size_t sort_field,
         const Canvas& canvas);

    [[nodiscard]] Line heading(bool descending) const;
    [[nodiscard]] Line line(const Row& row, bool selected) const;

private:
    void choose_figures(std::size_t room);
    [[nodiscard]] std::size_t used() const;
    [[nodiscard]] std::string cell(std::size_t field, const std::string& text) const;

    const Listing& listing_;
    std::size_t sort_field_;
    const Canvas& canvas_;
    std::vector<std::size_t> widths_;  // with the space in front; 0 for a field that is left out
    std::size_t bar_width_ = 0;
    double longest_ns_ = 0;  // of the rows' accounts
};

// The account of a task, or else crossing, kernel and wait, in proportion. It fills the width
// unless its time is less than `longest_ns`.
Line time_bar(const Costs& costs, std::size_t width, const Canvas& canvas, double longest_ns = 0);

}  // namespace systoll
