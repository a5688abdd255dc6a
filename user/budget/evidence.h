// What the windows saw of one task, or of several alike, beside the counters that the kernel keeps
// for it at all times. The ratios between the two give its calls between the windows.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "budget/window.h"

namespace systoll {

enum Counter : std::uint8_t {
    kCpu,      // less the probes' time
    kInCalls,  // CPU time in syscalls; between windows, the scheduler's ticks sample it
    kReads,
    kWrites,
    kReadBytes,
    kWriteBytes,
    kSleeps,
    kSwitches,  // a server that is preempted by the client that it answers has no need to sleep
    kExits,
    kCounters,
};
using Counters = std::array<double, kCounters>;

// One thread in one window.
struct Sighting {
    Sighting(const Window& in, std::size_t index, const Activity& seen);

    std::size_t window;  // its index
    const Activity* thread;
    Drag drag;
    double weight;  // of its counts, which makes up for the gap and for the slowdown
    Counters counters{};
    double calls = 0;
};

// The counters' growth between the windows.
struct Unwatched {
    Counters counters{};
    double ticks = 0;
    double ticks_in_calls = 0;

    Unwatched& operator+=(const Unwatched& other);
};

// One syscall between the windows.
struct Projection {
    Call call = 0;
    Tally tally;
    Counter counter = kCpu;  // that its count goes by
    // At 95% confidence, as shares of the count.
    double chance = 0;
    double bias = 0;
    double scatter = 0;  // of one window's ratio
};

class Evidence {
public:
    // A ratio needs that many windows before its spread means anything.
    static constexpr std::size_t kFewestWindows = 3;

    // The windows from `first_of_span` on give the ratios if they are enough. All give the spread.
    Evidence(const std::vector<const Sighting*>& sightings, std::size_t first_of_span);

    [[nodiscard]] bool is_empty() const { return !has_seen(kCpu) && rows_.empty(); }
    [[nodiscard]] bool has_seen(Counter counter) const { return total(counter) > 0; }
    [[nodiscard]] std::vector<Projection> project(const Unwatched& unwatched) const;
    // Only the errors, of the sum of those projections.
    [[nodiscard]] std::optional<Projection> project_sum(std::span<const Projection> parts,
                                                        const Unwatched& unwatched) const;

private:
    using Series = std::vector<double>;  // weighted, with a value for each window that saw it
    struct Row {
        Series calls;
        Series bytes;
        Series kernel_ns;
        double inner_ns = 0;
        double seen = 0;
        Tally shape;  // weighted, from the windows that give the ratios
    };
    struct Fit {
        Counter counter;
        double value;
        double chance;
        double bias;
        double scatter;

        [[nodiscard]] double error() const;
        [[nodiscard]] Fit joined(const Fit& other) const;
    };

    void add(const Sighting& sighting, std::size_t place);
    void take_out_excess();
    [[nodiscard]] double probe_share() const;
    [[nodiscard]] double total(Counter counter) const;
    [[nodiscard]] std::optional<Fit> fit(const Series& series, double seen, Counter counter,
                                         const Unwatched& unwatched) const;
    [[nodiscard]] std::optional<Fit> fit_by_time(const Series& series, double seen,
                                                 const Unwatched& unwatched) const;
    [[nodiscard]] std::optional<Fit> best_fit(const Series& series, double seen,
                                              const Unwatched& unwatched) const;
    [[nodiscard]] bool is_plausible(const Fit& fit, const std::optional<Fit>& by_time,
                                    const Unwatched& unwatched) const;
    void set_errors(Projection& projection, const Fit& fit) const;
    [[nodiscard]] Projection project(Call call, const Row& row, const Unwatched& unwatched) const;

    std::size_t first_used_ = 0;  // the place of the first window that gives the ratios
    bool borrows_ = false;        // some of those came before the span
    std::array<Series, kCounters> counters_;
    Counters seen_{};
    std::map<Call, Row> rows_;
    Series calls_;
    double seen_calls_ = 0;
    // The probes' time by their calibration, and the part of it that falls inside calls.
    Series probe_ns_;
    Series inner_ns_;
    // What they took beyond that, as a share of it. Only a task that makes null calls shows it.
    std::optional<double> excess_;
    double doubted_inner_ns_ = 0;  // that of the other calls
};

}  // namespace systoll
