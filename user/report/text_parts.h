// What the text reports share.
#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "base/text.h"
#include "model/columns.h"
#include "report/text.h"

namespace systoll {

inline std::string time_text(Figure ns) {
    return format_figure(ns, Unit::kTime);
}

inline std::string sentence(const std::string& text, const TextLayout& layout) {
    return wrap(printable(text), layout.width, 2);
}

template <typename T>
std::span<const T> first_rows(const std::vector<T>& rows, const TextLayout& layout) {
    return std::span(rows).first(layout.top == 0 ? rows.size() : std::min(layout.top, rows.size()));
}

}  // namespace systoll
