#include "run/playback.h"

#include <fmt/core.h>
#include <unistd.h>

#include "base/units.h"

namespace systoll {

void Playback::play(RecordingReader& reader,
                    const std::function<bool(const Sample&, std::uint64_t)>& take) const {
    if (from_ns >= to_ns) throw Error::usage("--to must be later than --from");
    std::uint64_t elapsed_ns = 0;
    bool any = false;
    bool unplaced = false;
    bool matched = selection.picks_all();
    while (std::optional<Sample> sample = reader.next()) {
        const std::uint64_t middle_ns = elapsed_ns + sample->duration_ns / 2;
        elapsed_ns += sample->duration_ns;
        if (middle_ns < from_ns) continue;
        if (middle_ns >= to_ns) break;
        unplaced |= selection.cannot_place(*sample);
        selection.apply(*sample);
        matched |= !sample->processes.empty();
        any = true;
        if (!take(*sample, elapsed_ns)) return;
    }
    if (reader.warning()) notify("warning: " + *reader.warning());
    if (unplaced)
        notify("warning: the recording has no cgroup for some processes, so they are left out");
    if (any && !matched) notify("warning: no recorded process matches -p, --comm or --cgroup");
    if (any || (reader.workload() && is_whole())) return;
    if (elapsed_ns == 0)
        throw Error("the recording holds no sample", "record for at least one interval");
    throw Error(fmt::format("no sample has its middle in that range; {} of the recording was read",
                            format_time(real(elapsed_ns))),
                "widen --from and --to");
}

void Playback::print(RecordingReader& reader, const ReportOptions& options) const {
    if (options.view.by_thread && !reader.header().by_thread)
        throw Error("the recording does not keep threads apart", "record with --threads");
    Printer printer(options, STDOUT_FILENO);
    Sample total;
    bool open = true;
    play(reader, [&](const Sample& sample, std::uint64_t) {
        total.extend(sample);
        if (interval_ns == kNever || total.duration_ns + sample.duration_ns / 2 < interval_ns)
            return true;
        return open = printer.print(std::exchange(total, {}));
    });
    if (reader.workload() && is_whole() && interval_ns == kNever) {
        printer.print(*reader.workload(), total);
    } else if (open && total.duration_ns > 0) {
        printer.print(total);
    }
}

}  // namespace systoll
