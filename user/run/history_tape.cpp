#include <algorithm>

#include "base/error.h"
#include "history/cover.h"
#include "history/span_reader.h"
#include "run/tape.h"

namespace systoll {
namespace {

// It steps through the finest samples that are kept.
class HistoryTape : public Tape {
public:
    HistoryTape(const std::string& path, const Playback& playback, Feed& feed)
        : history_(path), selection_(playback.selection), feed_(feed) {
        const UnixRange range = playback.range.is_whole()
                                    ? history_.every_time()
                                    : playback.range.within(history_.extent());
        history_.choose(range, 0);  // which says why, if nothing of it is kept
        entries_ = cover(history_.catalog().samples(), range, 0);
        onsets_ = history_.onsets_in(range, selection_);
    }

    [[nodiscard]] const Host& host() const override { return history_.header().host; }
    [[nodiscard]] std::optional<std::string> warning() const override { return history_.warning(); }

    std::optional<std::uint64_t> advance() override {
        if (next_ == entries_.size()) return std::nullopt;
        const bool follows = next_ > 0 && entries_[next_ - 1]->is_followed_by(*entries_[next_]);
        show(next_, next_ + 1, !follows);
        return entries_[first_]->length_ns();
    }

    void step(std::int64_t by) override {
        if (by == 0) return;
        const std::int64_t from = static_cast<std::int64_t>(by > 0 ? next_ - 1 : first_);
        const auto wanted = static_cast<std::size_t>(
            std::clamp<std::int64_t>(from + by, 0, std::ssize(entries_) - 1));
        show(wanted, wanted + 1, true);
    }

    void go_to(const TimePoint& time) override {
        const std::uint64_t unix_ns = time.within(history_.extent());
        const std::size_t found = place_of(unix_ns);
        if (unix_ns > entries_.back()->to_unix_ns + kSecond ||
            unix_ns + kMinute < entries_.front()->from_unix_ns)
            throw Error("this replay holds " +
                        range_text(entries_.front()->from_unix_ns, entries_.back()->to_unix_ns));
        show(found, found + 1, true);
    }

    // Shows all the seconds in which it was found, since one alone may not have it.
    void go_to_finding(int direction) override {
        std::optional<Onset> found;
        for (const Onset& onset : onsets_) {
            const std::size_t place = place_of(onset.from_unix_ns);
            if (direction > 0 ? place > first_ && !found : place < first_) found = onset;
        }
        if (!found)
            throw Error(direction > 0 ? "no finding is new after this"
                                      : "no finding is new before this");
        const std::size_t first = place_of(found->from_unix_ns);
        std::size_t end = first + 1;
        while (end < entries_.size() && entries_[end]->to_unix_ns <= found->to_unix_ns &&
               entries_[end - 1]->is_followed_by(*entries_[end]))
            end++;
        show(first, end, true);
    }

private:
    // The sample that holds that time, or else the next.
    [[nodiscard]] std::size_t place_of(std::uint64_t unix_ns) const {
        const auto found = std::ranges::find_if(
            entries_, [&](const Entry* entry) { return entry->to_unix_ns > unix_ns; });
        return std::min<std::size_t>(found - entries_.begin(), entries_.size() - 1);
    }

    // Under a budget a sample may hold no window, and then the next are shown with it.
    void show(std::size_t first, std::size_t end, bool afresh) {
        Sample sum;
        first_ = first;
        for (next_ = first; next_ < entries_.size() &&
                            (next_ < end || sum.duration_ns == 0 || sum.coverage.is_put_off);
             next_++) {
            if (const std::optional<Sample> sample = history_.read(*entries_[next_]))
                sum.extend(*sample);
        }
        selection_.apply(sum);
        if (afresh) feed_.restart(entries_[first]->from_unix_ns, true);
        feed_.push(std::move(sum));
    }

    SpanReader history_;
    const Selection& selection_;
    Feed& feed_;
    Entries entries_;
    std::vector<Onset> onsets_;
    std::size_t first_ = 0;  // of those shown
    std::size_t next_ = 0;
};

}  // namespace

std::unique_ptr<Tape> Tape::of_history(const std::string& path, const Playback& playback,
                                       Feed& feed) {
    return std::make_unique<HistoryTape>(path, playback, feed);
}

}  // namespace systoll
