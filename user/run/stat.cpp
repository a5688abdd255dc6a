#include "run/stat.h"

#include <unistd.h>

#include "base/error.h"

namespace systoll {

int run_stat(SessionOptions session, ReportOptions report, const Argv& command,
             const RecordOptions& record) {
    // A recording has intervals even when the report has not.
    const bool adds_up = !record.path.empty() && session.interval_ns == kNever;
    report.view.waits_for_names = session.interval_ns == kNever;
    if (adds_up) session.interval_ns = kSecond;
    session.targets.inspected = report.view.filter;
    if (!report.folded_path.empty() && session.targets.stacks == NO_STACKS) {
        report.folds_profile = report.view.filter.picks_all();
        (report.folds_profile ? report.view.stacks : session.targets.stacks) = STACKS_BY_COST;
    }
    if (!session.targets.profile && !(report.pprof_path.empty() && report.folded_path.empty()))
        throw Error::usage("--folded and --pprof need the profile", "leave out --no-profile");
    record.check_beside(report.output.path);
    record.check_beside(report.folded_path);
    record.check_beside(report.pprof_path);
    Session trace(session, command);
    const std::unique_ptr<RecordingWriter> writer = record.open(command, report.view.by_thread);
    Printer printer(report, command.empty() ? STDOUT_FILENO : STDERR_FILENO);
    Sample total;
    const auto consume = [&](const Sample& sample) {
        if (adds_up) total.extend(sample);
        if (writer) writer->write(sample);
        return adds_up || printer.print(sample);
    };
    bool whole = false;
    const auto end = [&](bool well) {
        whole = well;
        if (total.duration_ns > 0) printer.print(std::exchange(total, {}));
        printer.finish();
    };
    const int status = trace.run(report.view.by_thread, {.consume = consume, .ended = end});
    if (writer && whole)
        writer->finish({static_cast<std::uint32_t>(status), trace.was_cut_short()});
    return status;
}

}  // namespace systoll
