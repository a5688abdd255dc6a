#include "run/playback.h"

#include <unistd.h>

#include "base/error.h"

namespace systoll {

void Playback::play(Source& source, const std::function<bool(const Source::Piece&)>& take) const {
    bool any = false;
    bool unplaced = false;
    bool matched = selection.picks_all();
    while (std::optional<Source::Piece> piece = source.next()) {
        unplaced |= selection.cannot_place(piece->sample);
        selection.apply(piece->sample);
        matched |= !piece->sample.processes.empty();
        any = true;
        if (!take(*piece)) return;
    }
    if (const auto warning = source.warning()) notify("warning: " + *warning);
    if (unplaced)
        notify("warning: the recording has no cgroup for some processes, so they are left out");
    if (any && !matched)
        notify(
            "warning: no recorded process matches -p, --comm, --cgroup, --container, --pod or "
            "--unit");
    if (!any && !(source.workload() && is_whole())) source.excuse();
}

std::optional<Span> Playback::take_span(Source& source, const CostSeries& series) const {
    std::optional<Span> span = source.take_span(selection);
    if (span) span->steps = source.find_steps(series, selection);
    return span;
}

void Playback::print(const std::string& path, const ReportOptions& options) const {
    constexpr std::uint64_t kSamplesInInterval = 5;
    const std::unique_ptr<Source> source =
        Source::open(path, range, {.longest_ns = interval_ns / kSamplesInInterval});
    if (options.view.by_thread && !source->header().by_thread)
        throw Error("the recording does not keep threads apart", "record with --threads");
    Printer printer(options, STDOUT_FILENO);
    Sample total;
    CostSeries series;
    bool open = true;
    play(*source, [&](const Source::Piece& piece) {
        total.extend(piece.sample);
        if (interval_ns == kNever && source->range()) series.add(piece.sample, piece.to_ns);
        if (interval_ns == kNever || total.duration_ns + piece.sample.duration_ns / 2 < interval_ns)
            return true;
        return open = printer.print(std::exchange(total, {}), source->take_span(selection));
    });
    const std::optional<WorkloadResult> workload = source->workload();
    if (workload && is_whole() && interval_ns == kNever) {
        printer.print(*workload, total);
    } else if (open && total.duration_ns > 0) {
        printer.print(total, take_span(*source, series));
    }
    printer.finish();
}

}  // namespace systoll
