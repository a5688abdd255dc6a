#include <unistd.h>

#include <filesystem>

#include "cli/playback.h"
#include "report/html.h"

namespace systoll {
namespace {

struct Report {
    std::vector<std::string> files;
    Playback playback;
    ReportOptions report;
    bool html = false;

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
                   report.folded_option(),
                   flag("--html", "Write one self-contained page", html),
               } +
               report.options();
    }

    int run() {
        if (html) settle_html_output(report.output, files);
        if (files.size() != 1)
            throw Error::usage("report takes one recording",
                               "write systoll report FILE, with FILE before any -p");
        RecordingReader reader(files[0]);
        if (html) {
            write_html(reader);
        } else {
            playback.print(reader, report);
        }
        return kExitSuccess;
    }

    void write_html(RecordingReader& reader) const {
        if (playback.interval_ns != kNever || report.view.by_thread || !report.folded_path.empty())
            throw Error::usage("--html cannot go with -i, --threads or --folded");
        Output out(report.output.path, STDOUT_FILENO);
        HtmlReport page;
        page.name = std::filesystem::path(files[0]).filename();
        page.header = reader.header();
        Sample total;
        playback.play(reader, [&](const Sample& sample, std::uint64_t end_ns) {
            total.extend(sample);
            page.timeline.add(sample, end_ns, report.view.filter);
            return true;
        });
        if (total.duration_ns > 0) page.trace = make_interval(total, report.view);
        if (playback.is_whole()) page.workload = reader.workload();
        page.warning = reader.warning();
        out.write(report_html(page));
    }
};

}  // namespace

Command report_command() {
    const auto report = std::make_shared<Report>();
    return {"report", "Print a recording as stat would have, or as HTML", report->options(),
            [report](const Argv&) { return report->run(); }};
}

}  // namespace systoll
