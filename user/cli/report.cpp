#include "run/report.h"

#include <memory>

#include "cli/shared_options.h"

namespace systoll {
namespace {

struct ReportCommand : Report {
    Options options() {
        Selection& selection = playback.selection;
        return Options{operands("FILE", "A recording, or a history's folder; - for standard input",
                                files)} +
               options_of(playback.range) +
               Options{
                   time_option("-i,--interval", "Report each span of this length",
                               playback.interval_ns, kMillisecond),
                   ids_option("-p,--pid", "PID[,PID]", "Show only these processes", selection.pids),
                   list_option("--comm", "NAME", "Show only processes of this name",
                               selection.comms),
                   list_option("--cgroup", "PATH", "Show only processes in or below this cgroup",
                               selection.cgroups)} +
               options_of(selection.named, "Show only") + options_of(report.view.stacks) +
               profile_options_of(report) +
               Options{
                   flag("--html", "Write one self-contained page", html),
               } +
               options_of(report);
    }
};

}  // namespace

Command report_command() {
    const auto report = std::make_shared<ReportCommand>();
    return {"report", "Print a recording or a history as stat would have, or as HTML",
            report->options(), [report](const Argv&) { return report->run(); }};
}

}  // namespace systoll
