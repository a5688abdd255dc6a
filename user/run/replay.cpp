#include "run/replay.h"

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <mutex>

#include "base/error.h"
#include "run/tape.h"
#include "run/watch.h"
#include "top/live_view.h"

namespace systoll {
namespace {

constexpr std::uint64_t kReplayStep = 20 * kMillisecond;
constexpr std::uint64_t kLongestFrame = 2 * kSecond;

// From the view's thread to the one that reads.
class Moves {
public:
    void add(const Browser::Move& move) {
        const std::scoped_lock lock(mutex_);
        moves_.push_back(move);
    }

    void apply(Tape& tape, Feed& feed) {
        for (const Browser::Move& move : take()) {
            try {
                tape.step(move.steps);
                if (move.findings != 0) tape.go_to_finding(move.findings);
                if (!move.time.empty()) tape.go_to(TimePoint::parse(move.time));
            } catch (const Error& error) {
                feed.tell(error.with_remedy());
            }
        }
    }

private:
    std::vector<Browser::Move> take() {
        const std::scoped_lock lock(mutex_);
        return std::exchange(moves_, {});
    }

    std::mutex mutex_;
    std::vector<Browser::Move> moves_;
};

}  // namespace

void replay(const std::string& path, const std::string& terminal_type, const View& view,
            const Playback& playback) {
    Watch watch;
    LiveView::block_signals();
    Feed feed(view);
    std::error_code absent;
    const bool is_history = std::filesystem::is_directory(path, absent);
    const std::unique_ptr<Tape> tape =
        (is_history ? Tape::of_history : Tape::of_recording)(path, playback, feed);
    std::optional<std::uint64_t> length_ns = tape->advance();
    if (!length_ns)
        throw Error(tape->warning().value_or(path + " holds no sample"),
                    "record for at least one interval");
    if (!is_history && playback.range.from) tape->go_to(*playback.range.from);

    std::atomic<bool> over = false;
    std::atomic<bool> paused = false;
    Moves moves;
    LiveView live(terminal_type, tape->host(), view, feed,
                  {[&] { over = true; }, [&](const Browser::Move& move) { moves.add(move); },
                   [&](bool now) { paused = now; }});
    for (std::uint64_t shown_ns = now_ns();
         !over && watch.wait_until(now_ns() + kReplayStep) != Watch::Event::kSignal;) {
        moves.apply(*tape, feed);
        if (paused || now_ns() < shown_ns + std::min(kLongestFrame, length_ns.value_or(0)))
            continue;
        length_ns = tape->advance();
        shown_ns = now_ns();
    }
    live.close();
    if (const auto warning = tape->warning()) notify("warning: " + *warning);
}

}  // namespace systoll
