#include "run/printer.h"

#include <unistd.h>

#include "base/error.h"
#include "gen/report.h"
#include "render/json.h"
#include "render/profile.h"
#include "subjects/inspect/inspection.h"

namespace systoll {

Printer::Printer(const ReportOptions& options, int default_fd)
    : options_(options), out_(options.output.path, default_fd) {
    if (!options.folded_path.empty()) folded_.emplace(options.folded_path, STDOUT_FILENO);
    if (!options.pprof_path.empty()) pprof_.emplace(options.pprof_path, STDOUT_FILENO);
}

void Printer::write_stacks(const Sample& sample, const Interval& interval) {
    const Maybe<CodeLeaves>& code = interval.of<CodeLeaves>();
    const InspectionReport& stacks = *interval.of<InspectionReport>();
    if (!code && (pprof_ || (folded_ && !stacks.has_stacks)))
        throw Error(std::string("there are no stacks for ") +
                        (pprof_ ? "--pprof: " : "--folded: ") + code.unavailable,
                    "trace with the profile, on Linux 6.1 or later");
    if (folded_)
        folded_->write(stacks.has_stacks && !options_.folds_profile ? folded_stacks(stacks)
                                                                    : folded_profile(*code));
    if (pprof_) total_.extend(sample);
}

void Printer::finish() {
    if (!pprof_) return;
    const Interval interval = make_interval(total_, options_.view);
    pprof_->write(
        pprof_profile(interval.of<CodeLeaves>().data.value_or(CodeLeaves()), interval.duration_ns));
}

bool Printer::print(const Sample& sample, std::optional<Span> span) {
    View view = options_.view;
    const Maybe<Inspection>& asked = sample.of<Inspection>();
    if (folded_ && !view.filter.picks_all() && view.stacks == NO_STACKS &&
        !(asked && asked->has_stacks))
        view.stacks = STACKS_BY_COST;
    Interval interval = make_interval(sample, view);
    interval.span = std::move(span);
    write_stacks(sample, interval);
    if (options_.output.json) return out_.write(interval_json(interval));
    return out_.write(std::exchange(gap_, "\n") +
                      interval_text(interval, {out_.width(), options_.top, options_.full}));
}

void Printer::print(const WorkloadResult& result, Sample total) {
    WorkloadRun run{result, std::nullopt};
    total.counters = result.counters;
    if (total.duration_ns > 0) run.trace = make_interval(total, options_.view);
    if (!run.trace && (folded_ || pprof_))
        throw Error("there are no stacks: the workload was not traced");
    if (run.trace) write_stacks(total, *run.trace);
    out_.write(options_.output.json
                   ? workload_json(run)
                   : workload_text(run, {out_.width(), options_.top, options_.full}));
}

}  // namespace systoll
