// A comparison, for people and for programs.
#pragma once

#include <string>
#include <vector>

#include "compare/comparison.h"
#include "render/text.h"

namespace systoll {

std::string comparison_text(const Comparison& comparison, const TextLayout& layout);
std::string comparison_json(const Comparison& comparison);
std::string comparison_html(const Comparison& comparison);

// What the text and the HTML share: a row's cells, and the sentences before and after the table.
bool is_unchanged_count(const ComparedRow& row);
std::vector<std::string> comparison_headings();
std::vector<std::string> comparison_cells(const Comparison& comparison, const ComparedRow& row);
std::string side_text(const Comparison& comparison, std::size_t side);
std::string no_change_text(const Comparison& comparison);
std::vector<std::string> conclusions(const Comparison& comparison, bool is_full);

}  // namespace systoll
