// Reports for a browser: one file that loads nothing.
#pragma once

#include <optional>
#include <string>

#include "account/timeline.h"
#include "core/recording.h"
#include "core/workload.h"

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

}  // namespace systoll
