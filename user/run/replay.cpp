#include "run/replay.h"

#include <algorithm>
#include <atomic>

#include "base/clock.h"
#include "run/watch.h"
#include "store/reader.h"
#include "top/live_view.h"

namespace systoll {
namespace {

constexpr std::uint64_t kTick = 20 * kMillisecond;
constexpr std::uint64_t kLongestFrame = 2 * kSecond;

// A place in a recording. Going back means reading it again from the start.
class Tape {
public:
    Tape(std::string path, const Selection& selection, Feed& feed)
        : path_(std::move(path)),
          selection_(selection),
          feed_(feed),
          reader_(std::in_place, path_) {}

    [[nodiscard]] const RecordingReader& reader() const { return *reader_; }

    // Shows the next Sample, and returns its length. Absent at the end.
    std::optional<std::uint64_t> advance() {
        std::optional<Sample> sample = reader_->next();
        if (!sample) return std::nullopt;
        const std::uint64_t length_ns = sample->duration_ns;
        if (shown_++ == marks_.size())
            marks_.push_back({std::exchange(read_ns_, read_ns_ + length_ns), reader_->was_full()});
        selection_.apply(*sample);
        feed_.push(std::move(*sample));
        return length_ns;
    }

    void step(std::int64_t by) {
        for (; by > 0 && advance(); by--) feed_.flush();
        if (by >= 0 || shown_ <= 1 || path_ == "-") return;
        const auto wanted = static_cast<std::size_t>(
            std::max<std::int64_t>(0, static_cast<std::int64_t>(shown_) - 1 + by));
        std::size_t full = wanted;
        while (full > 0 && !marks_[full].full) full--;
        reader_.emplace(path_);
        reader_->skip(full);
        for (std::size_t i = full; i < wanted; i++) reader_->next();
        shown_ = wanted;
        feed_.restart(marks_[wanted].start_ns);
        advance();
    }

private:
    struct Mark {
        std::uint64_t start_ns;
        bool full;
    };

    std::string path_;
    const Selection& selection_;
    Feed& feed_;
    std::optional<RecordingReader> reader_;
    std::vector<Mark> marks_;
    std::uint64_t read_ns_ = 0;
    std::size_t shown_ = 0;
};

}  // namespace

void replay(const std::string& path, const std::string& terminal_type, const View& view,
            const Selection& selection) {
    Watch watch;
    LiveView::block_signals();
    Feed feed(view);
    Tape tape(path, selection, feed);
    std::optional<std::uint64_t> length_ns = tape.advance();
    if (!length_ns)
        throw Error(tape.reader().warning().value_or(path + " holds no sample"),
                    "record for at least one interval");

    std::atomic<bool> over = false;
    std::atomic<bool> paused = false;
    std::atomic<int> steps = 0;
    LiveView live(
        terminal_type, tape.reader().header().host, view, feed,
        {[&] { over = true; }, [&](int by) { steps += by; }, [&](bool now) { paused = now; }});
    for (std::uint64_t shown_ns = now_ns();
         !over && watch.wait_until(now_ns() + kTick) != Watch::Event::kSignal;) {
        tape.step(steps.exchange(0));
        if (paused || now_ns() < shown_ns + std::min(kLongestFrame, length_ns.value_or(0)))
            continue;
        length_ns = tape.advance();
        shown_ns = now_ns();
    }
    live.close();
    if (tape.reader().warning()) notify("warning: " + *tape.reader().warning());
}

}  // namespace systoll
