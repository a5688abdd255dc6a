#include "run/report.h"

#include <unistd.h>

#include <filesystem>

#include "render/html.h"
#include "run/playback.h"

namespace systoll {

int Report::run() {
    if (html) choose_html_output(report.output, files);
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

void Report::write_html(RecordingReader& reader) const {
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

}  // namespace systoll
