#include "cli/stat.h"

#include <unistd.h>

#include <memory>

namespace systoll {

int run_stat(const SessionOptions& session, const ReportOptions& report, const Argv& command) {
    Session trace(session, command);
    Printer printer(report, command.empty() ? STDOUT_FILENO : STDERR_FILENO);
    return trace.run(report.view.by_thread,
                     {.consume = [&](const Sample& sample) { return printer.print(sample); }});
}

Command stat_command() {
    const auto session = std::make_shared<SessionOptions>();
    const auto report = std::make_shared<ReportOptions>();
    return {"stat", "Trace, and print what each syscall and process cost",
            session->options() + report->options(),
            [session, report](const Argv& command) { return run_stat(*session, *report, command); },
            true};
}

}  // namespace systoll
