// Scales what the windows saw up to the whole of a span. docs/budget.md gives the reasoning.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>

#include "model/settlement.h"

namespace systoll {

struct Window {
    double length_ns = 0;
    // For each group: the window and the gap before it. 0 if the group was attached all along.
    std::array<double, GROUP_RARE> stands_for_ns{};
    Calibration booked;    // the costs that the probes were given beforehand
    Calibration measured;  // on a busy CPU, as the window closed

    [[nodiscard]] double weight(probe_group group) const {
        return stands_for_ns.at(group) / length_ns;
    }
};

struct ThreadRef {
    TaskId process;
    TaskId thread;
    std::string_view process_comm;
    std::string_view thread_comm;
};

class Estimator {
public:
    explicit Estimator(bool by_thread) : by_thread_(by_thread) {}

    // For whatever is not sampled: usage, stalls, and the events of groups that stay attached.
    Sample& span() { return span_; }
    [[nodiscard]] bool has_window() const { return windows_[GROUP_SYSCALLS].count > 0; }

    void open_window(const Window& window);
    // Rows that threads share come with no usage.
    void add_thread(const ThreadRef& who, Activity seen, const window_usage& usage);
    // `subjects` is what they counted since they were last read.
    void close_window(Sample subjects);

    // A thread has been off the CPU for `blocked_ns`. The censuses that found it asleep in `call`
    // stand for `asleep_ns`.
    void add_sleep(const ThreadRef& who, double blocked_ns, Call call, double asleep_ns,
                   bool has_ended = true);

    // No window follows the last gap of a trace, so the one before it stands for it too. This is
    // for pages and traps; `settle` scales the syscalls to the whole span.
    void cover_last_gap(probe_group group, double gap_ns);

    // Ends the span. CPU time is known for all but its first `unclocked_ns`.
    Sample settle(double span_ns, double unclocked_ns);

private:
    template <typename Change>
    void apply(const ThreadRef& who, const Change& change);
    void add_events(const ThreadRef& who, Activity events, double slowdown);
    void scale_cache(Sample& subjects);
    void pool_exited(const Settlement& settlement);

    bool by_thread_;
    Sample span_;
    std::map<TaskId, ProcessAccount> accounts_;
    std::array<GroupWindows, GROUP_RARE> windows_{};
    Window window_;
    std::array<Sample, GROUP_RARE> last_window_;  // each group's events in it, scaled
    // In the open window, the targets' pages with and without their own slowdown.
    double slowed_pages_ = 0;
    double pages_ = 0;
};

}  // namespace systoll
