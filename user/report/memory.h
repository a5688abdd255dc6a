// The page-cache and reclaim parts of a report.
#pragma once

#include <string>

#include "base/json_writer.h"
#include "model/interval.h"
#include "report/text.h"

namespace systoll {

// Only what happened is shown, so a program that does no file I/O gets next to nothing.
std::string memory_text(const Interval& interval, const TextLayout& layout);
// Adds the keys "cache" and "reclaim".
void write_memory(JsonWriter& json, const Interval& interval);

}  // namespace systoll
