// What a report says of the trace as a whole: its totals, its findings, and how far to trust it.
#pragma once

#include <string>
#include <vector>

#include "core/interval.h"
#include "core/table.h"

namespace systoll {

// Fits in 80 columns.
std::string headline(const Interval& interval);
std::string no_findings_text(const Interval& interval);
Table findings_table(const Interval& interval);

std::string counters_text(const PerfCounts& counters);
Table counters_record(const PerfCounts& counters);

// The budget, calibration, overhead and losses: in sentences, and as figures.
std::vector<Note> trust_notes(const Interval& interval);
std::vector<Table> trust_records(const Interval& interval);

// What was asked of a history and what it had: in sentences, and as tables.
std::vector<std::string> span_sentences(const Span& span);
Section span_section(const Span& span);

// Every subject's section, and last a section of those.
std::vector<Section> publish(const Interval& interval);

}  // namespace systoll
