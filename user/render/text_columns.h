// Chooses the columns of a table that there is room for.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "core/table.h"

namespace systoll {

// The first `rows` of it. With `all_columns`, those that do not fit follow in more tables, which
// repeat the first names and leave out rows with nothing to tell.
std::vector<std::string> lay_out(const Table& table, std::size_t rows, std::size_t width,
                                 bool all_columns);

}  // namespace systoll
