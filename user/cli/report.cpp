#include "run/report.h"

#include <memory>

#include "cli/shared_options.h"

namespace systoll {
namespace {

struct ReportCommand : Report {
    Options options() {
        Selection& selection = playback.selection;
        return Options{
                   operands("FILE", "A recording; - for standard input", files),
                   time_option("--from", "Start this far into it", playback.from_ns, 0),
                   time_option("--to", "Stop this far into it", playback.to_ns, 0),
                   time_option("-i,--interval", "Report each span of this length",
                               playback.interval_ns, kMillisecond),
                   ids_option("-p,--pid", "PID[,PID]", "Show only these processes", selection.pids),
                   list_option("--comm", "NAME", "Show only processes of this name",
                               selection.comms),
                   list_option("--cgroup", "PATH", "Show only processes in or below this cgroup",
                               selection.cgroups),
                   folded_option_of(report),
                   flag("--html", "Write one self-contained page", html),
               } +
               options_of(report);
    }
};

}  // namespace

Command report_command() {
    const auto report = std::make_shared<ReportCommand>();
    return {"report", "Print a recording as stat would have, or as HTML", report->options(),
            [report](const Argv&) { return report->run(); }};
}

}  // namespace systoll
