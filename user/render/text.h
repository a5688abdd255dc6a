// Reports for people.
#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "core/interval.h"

namespace systoll {

struct TextLayout {
    std::size_t width = 80;
    // Rows in each table; 0 for all. Without it, the short report has as many as keep it short.
    std::optional<std::size_t> top = {};
    bool full = false;  // every table, with every column
};

// Wrapped, with a hanging indent. It may be text from outside.
std::string sentence(const std::string& text, const TextLayout& layout);
std::string interval_text(const Interval& interval, const TextLayout& layout);

}  // namespace systoll
