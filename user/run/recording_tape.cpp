#include <algorithm>

#include "run/tape.h"
#include "store/reader.h"

namespace systoll {
namespace {

// Going back means reading it again from the start.
class RecordingTape : public Tape {
public:
    RecordingTape(std::string path, const Playback& playback, Feed& feed)
        : path_(std::move(path)),
          selection_(playback.selection),
          feed_(feed),
          reader_(std::in_place, path_) {
        if (playback.range.to || playback.range.last_ns)
            throw Error::usage("the view of a recording takes only --from", "press q to end it");
    }

    [[nodiscard]] const Host& host() const override { return reader_->header().host; }
    [[nodiscard]] std::optional<std::string> warning() const override { return reader_->warning(); }

    std::optional<std::uint64_t> advance() override {
        std::optional<Sample> sample = reader_->next();
        if (!sample) return std::nullopt;
        const std::uint64_t length_ns = sample->duration_ns;
        if (shown_++ == marks_.size())
            marks_.push_back({std::exchange(read_ns_, read_ns_ + length_ns), reader_->was_full()});
        selection_.apply(*sample);
        feed_.push(std::move(*sample));
        return length_ns;
    }

    void step(std::int64_t by) override {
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

    void go_to(const TimePoint& time) override {
        if (time.is_from_end)
            throw Error("count from the start of a recording, or give a clock time");
        const std::uint64_t start_ns = reader_->header().started_unix_s * kSecond;
        const std::uint64_t wanted_ns =
            std::max(start_ns, time.within({start_ns, kNever})) - start_ns;
        while (read_ns_ <= wanted_ns && advance()) feed_.flush();
        const auto after = std::ranges::upper_bound(marks_, wanted_ns, {}, &Mark::start_ns);
        step(after - marks_.begin() - static_cast<std::int64_t>(shown_));
    }

    void go_to_finding(int /*direction*/) override {
        throw Error("only a history lists its findings");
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

std::unique_ptr<Tape> Tape::of_recording(const std::string& path, const Playback& playback,
                                         Feed& feed) {
    return std::make_unique<RecordingTape>(path, playback, feed);
}

}  // namespace systoll
