// Turns Samples into what the view shows, on a thread of its own, so that keys never wait for it.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "base/fd.h"
#include "core/interval.h"

namespace systoll {

struct Frame {
    Interval interval;
    bool cumulative = false;
    std::uint64_t elapsed_ns = 0;  // since the trace began, or since 1970
    bool is_by_clock = false;
    std::string notice;                        // for the user
    std::vector<std::vector<double>> history;  // of each dial
};

// A rate or a percentage in the header.
struct Dial {
    std::string_view label;
    Figure figure;
    Unit unit;
    double least_scale;
};

// Calls and the toll, and then the subjects' gauges.
std::vector<Dial> dials_of(const Interval& interval);

class Feed {
public:
    struct Mode {
        bool cumulative = false;
        bool by_thread = false;

        bool operator==(const Mode&) const = default;
    };

    explicit Feed(View view);
    Feed(const Feed&) = delete;
    Feed& operator=(const Feed&) = delete;
    ~Feed();

    void push(Sample sample);
    // Waits until the thread has taken what was pushed, so that the next is not merged with it.
    void flush();
    void set_mode(Mode mode);
    // While paused, Samples still add up, and the figures shown stay as they were.
    void set_paused(bool paused);
    void zero();
    // Forgets everything, as if the trace began at that time.
    void restart(std::uint64_t elapsed_ns, bool by_clock = false);
    // It is shown until the next frame.
    void tell(std::string notice);

    // Readable when there is a new frame.
    [[nodiscard]] int fd() const { return bell_.reader.get(); }
    std::shared_ptr<const Frame> take();
    // Stops the thread, and returns all that has come since the last zero.
    Sample finish();

private:
    struct Inbox {
        std::vector<Sample> samples;
        Mode mode;
        bool paused = false;
        bool zero = false;
        std::optional<std::uint64_t> restart_ns;
        bool changed = false;
        bool closing = false;
        bool by_clock = false;
        std::string notice = {};
    };

    template <typename Change>
    void post(const Change& change);
    void work();
    void absorb(Inbox& news);
    void widen_estimate();
    void publish(Mode mode, const Inbox& news);

    View view_;
    Pipe bell_;
    // The thread's own.
    Sample latest_;
    std::deque<Sample> recent_;  // what it is made of, while figures are estimates
    Sample total_;
    Sample held_;  // arrived during a pause, or too blind to show by itself
    bool fresh_ = false;
    std::uint64_t elapsed_ns_ = 0;
    std::vector<std::vector<double>> history_;
    // The last two frames, held so that this thread frees them and the view's does not.
    std::shared_ptr<const Frame> published_;
    std::shared_ptr<const Frame> replaced_;

    std::mutex mutex_;  // guards the next two
    Inbox inbox_;
    std::shared_ptr<const Frame> frame_;
    std::condition_variable wake_;
    std::thread thread_;
};

}  // namespace systoll
