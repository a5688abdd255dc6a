#include "run/stat.h"

#include <unistd.h>

namespace systoll {

int run_stat(SessionOptions session, const ReportOptions& report, const Argv& command,
             const RecordOptions& record) {
    // A recording has intervals even when the report has not.
    const bool adds_up = !record.path.empty() && session.interval_ns == kNever;
    if (adds_up) session.interval_ns = kSecond;
    session.targets.inspected = report.view.filter;
    session.targets.stacks |= !report.folded_path.empty();
    record.check_beside(report.output.path);
    record.check_beside(report.folded_path);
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
    };
    const int status = trace.run(report.view.by_thread, {.consume = consume, .ended = end});
    if (writer && whole)
        writer->finish({static_cast<std::uint32_t>(status), trace.was_cut_short()});
    return status;
}

}  // namespace systoll
