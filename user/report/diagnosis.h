// Findings, predictions, callers and slow calls.
#pragma once

#include <string>

#include "base/json_writer.h"
#include "model/interval.h"
#include "report/text.h"

namespace systoll {

std::string findings_text(const Interval& interval, const TextLayout& layout);
// Only what was asked for: --what-if, --stacks and --slow.
std::string inspection_text(const Interval& interval, const TextLayout& layout);
// For flame-graph tools. Weights are nanoseconds of CPU time.
std::string folded_stacks(const Inspection& inspection);
void write_diagnosis(JsonWriter& json, const Interval& interval);

}  // namespace systoll
