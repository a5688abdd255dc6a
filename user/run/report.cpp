#include "run/report.h"

#include <unistd.h>

#include "base/error.h"
#include "base/text.h"
#include "render/html.h"
#include "run/playback.h"

namespace systoll {
namespace {

constexpr std::uint64_t kChartSteps = 40;

}  // namespace

int Report::run() {
    report.view.waits_for_names = true;
    if (html) choose_html_output(report.output, files);
    if (files.size() != 1)
        throw Error::usage("report takes one recording or history",
                           "write systoll report FILE, with FILE before any -p");
    if (html) {
        write_html();
    } else {
        playback.print(files[0], report);
    }
    return kExitSuccess;
}

void Report::write_html() const {
    if (playback.interval_ns != kNever || report.view.by_thread || !report.folded_path.empty() ||
        !report.pprof_path.empty())
        throw Error::usage("--html cannot go with -i, --threads, --folded or --pprof");
    const std::unique_ptr<Source> source =
        Source::open(files[0], playback.range, {.least_samples = kChartSteps});
    Output out(report.output.path, STDOUT_FILENO);
    HtmlReport page;
    page.name = last_part(files[0].substr(0, files[0].find_last_not_of('/') + 1));
    if (const std::optional<UnixRange> range = source->range()) page.timeline = Timeline(*range);
    Sample total;
    CostSeries series;
    playback.play(*source, [&](const Source::Piece& piece) {
        total.extend(piece.sample);
        if (source->range()) series.add(piece.sample, piece.to_ns);
        page.timeline.add(piece.sample, piece.to_ns, report.view.filter);
        return true;
    });
    page.header = source->header();
    if (total.duration_ns > 0) {
        page.trace = make_interval(total, report.view);
        page.trace->span = playback.take_span(*source, series);
    }
    if (playback.is_whole()) page.workload = source->workload();
    page.warning = source->warning();
    out.write(report_html(page));
}

}  // namespace systoll
