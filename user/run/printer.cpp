#include "run/printer.h"

#include <unistd.h>

#include "base/error.h"
#include "gen/report.h"
#include "render/json.h"
#include "subjects/inspect/inspection.h"

namespace systoll {

Printer::Printer(const ReportOptions& options, int default_fd)
    : options_(options), out_(options.output.path, default_fd) {
    if (!options.folded_path.empty()) folded_.emplace(options.folded_path, STDOUT_FILENO);
}

bool Printer::print(const Sample& sample, std::optional<Span> span) {
    Interval interval = make_interval(sample, options_.view);
    interval.span = std::move(span);
    if (folded_ && !interval.of<InspectionReport>()->has_stacks)
        throw Error("there are no stacks for --folded", "record with --stacks");
    if (folded_) folded_->write(folded_stacks(*interval.of<InspectionReport>()));
    if (options_.output.json) return out_.write(interval_json(interval));
    return out_.write(std::exchange(gap_, "\n") +
                      interval_text(interval, {out_.width(), options_.top, options_.full}));
}

void Printer::print(const WorkloadResult& result, Sample total) {
    if (folded_) throw Error("a recording of gen has no stacks for --folded");
    WorkloadRun run{result, std::nullopt};
    total.counters = result.counters;
    if (total.duration_ns > 0) run.trace = make_interval(total, options_.view);
    out_.write(options_.output.json
                   ? workload_json(run)
                   : workload_text(run, {out_.width(), options_.top, options_.full}));
}

}  // namespace systoll
