// Reports for a browser: one file that loads nothing.
#pragma once

#include <optional>
#include <string>

#include "model/comparison.h"
#include "model/recording.h"
#include "model/timeline.h"
#include "model/workload.h"

namespace systoll {

struct HtmlReport {
    std::string name;
    RecordingHeader header;
    std::optional<Interval> trace;
    std::optional<WorkloadResult> workload;
    Timeline timeline;
    std::optional<std::string> warning;
};

std::string report_html(const HtmlReport& report);
std::string comparison_html(const Comparison& comparison);

}  // namespace systoll
