#include "run/history_recorder.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/units.h"
#include "history/writer.h"
#include "host/facts.h"

namespace systoll {
namespace {

constexpr std::uint64_t kUsualBytes = 1 << 30;

}  // namespace

HistoryRecorder::HistoryRecorder(const HistoryOptions& options, bool by_thread, bool quiet) {
    Keep keep = options.keep;
    if (options.folder.empty() && keep.is_limited())
        throw Error::usage("--keep is the limit of a history", "add --history FOLDER");
    if (options.folder.empty()) return;
    if (!keep.is_limited()) keep.bytes = kUsualBytes;
    writer_ = std::make_unique<HistoryWriter>(
        options.folder, keep,
        RecordingHeader{now_ns(CLOCK_REALTIME) / kSecond, describe_host(), "", by_thread});
    if (!quiet) notify(fmt::format("keeping {} in {}", keep.text(), options.folder));
}

HistoryRecorder::~HistoryRecorder() = default;

void HistoryRecorder::add(const Sample& sample) {
    if (!writer_) return;
    // Durations add up exactly, so however late a Sample comes, only a clock step shows as one.
    const std::uint64_t now = now_ns();
    end_ns_ = end_ns_ == 0 ? now : std::min(now, end_ns_ + sample.duration_ns);
    try {
        writer_->add(sample, now_ns(CLOCK_REALTIME) - (now - end_ns_));
        has_written_ = true;
        if (writer_->has_dropped_past() && !std::exchange(has_told_full_, true))
            notify(
                "warning: sums alone fill the history, so its oldest part is deleted; raise --keep "
                "to hold more");
        if (lost_ > 0)
            notify("the history goes on, after a gap of " +
                   plural(std::exchange(lost_, 0), "interval"));
    } catch (const Error& error) {
        if (lost_++ == 0)
            notify(fmt::format("warning: {}; the history has a gap until that is put right",
                               error.what()));
    }
}

}  // namespace systoll
