// The figures behind one line of a report.
#pragma once

#include <algorithm>
#include <bitset>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/figure.h"
#include "core/sample.h"

namespace systoll {

// The sums behind the subjects' own columns. A subject reserves a place for each of its sums, which
// is absent unless it is turned on.
class EventSums {
public:
    // Only while the program starts.
    static std::size_t reserve(std::size_t count = 1) noexcept {
        return std::exchange(reserved_, reserved_ + count);
    }

    void turn_on(std::size_t place, bool on = true) { known_.set(place, on); }
    void add(std::size_t place, std::uint64_t amount) { sums_.at(place) += amount; }
    void add(const EventSums& other) {
        std::ranges::transform(sums_, other.sums_, sums_.begin(), std::plus{});
    }
    [[nodiscard]] bool is_empty() const { return sums_ == decltype(sums_){}; }
    [[nodiscard]] Figure operator[](std::size_t place) const {
        return known_.test(place) ? Figure(sums_.at(place)) : std::nullopt;
    }

private:
    static constexpr std::size_t kPlaces = 16;
    static inline std::size_t reserved_ = 0;
    std::array<std::uint64_t, kPlaces> sums_{};
    std::bitset<kPlaces> known_;
};

// The waits in a task's account. With its CPU time, they are all of its threads' time.
struct AccountSums {
    double held_up_ns = 0;  // its wait for a CPU included
    double idle_ns = 0;
    double unknown_ns = 0;

    AccountSums& operator+=(const AccountSums& more) {
        held_up_ns += more.held_up_ns;
        idle_ns += more.idle_ns;
        unknown_ns += more.unknown_ns;
        return *this;
    }
};

// A crossing that costs something else.
struct WhatIf {
    double crossing_ns = 0;
    bool is_change = false;  // added to the measured one, not put in its place
};

// Where a count lies, with 95% confidence.
struct Range {
    double low = 0;
    double high = 0;
};

struct Costs {
    Tally tally;
    std::optional<std::uint64_t> bytes;
    std::uint64_t in_flight = 0;
    std::optional<std::uint64_t> longest_in_flight_ns;
    std::uint64_t unfinished_wait_ns = 0;  // the part of the wait that is in those calls
    double seconds = 0;
    Figure cpu_ns;              // of the process or thread, with probe time taken out
    Figure measured_cpu_ns;     // with it left in
    Figure own_code_ns;         // of that, what is in no call, fault or exit
    bool incomplete = false;    // its calls are partly under (overflow), or mostly unseen
    double missed_squared = 0;  // calls of a kind that the windows can have missed altogether
    EventSums events;
    std::uint64_t page_bytes = 0;
    std::optional<Usage> usage;  // of the process or thread
    bool counts_io = false;
    bool counts_waits = false;
    bool samples_ticks = false;
    std::optional<AccountSums> account;  // of the process or thread
    double probe_ns = 0;                 // of the process or thread
    std::optional<WhatIf> what_if;

    // Adds another line's figures, except its CPU time.
    void add(const Costs& part);
    void add_usage(const Costs& task);

    [[nodiscard]] double sum(row_sum which) const { return static_cast<double>(tally.sums[which]); }
    [[nodiscard]] std::uint64_t calls() const { return tally.sums[SUM_COUNT]; }
    [[nodiscard]] std::uint64_t restarts() const { return tally.sums[SUM_RESTARTS]; }
    // They add up to the errors: "other" takes the numbers that have no cell.
    [[nodiscard]] std::vector<NamedCount> errnos() const;
    // `value`, unless there were calls and none of them was timed.
    [[nodiscard]] Figure if_timed(double value) const;
    [[nodiscard]] Figure kernel_ns() const;
    // `value`, unless no call was timed and none is known to have waited.
    [[nodiscard]] Figure if_waits_known(double value) const;
    // Crossing and kernel time together.
    [[nodiscard]] double cpu_cost_ns() const;
    // Its CPU time in page faults or in exit, from the share of the ticks that fell there.
    [[nodiscard]] Figure sampled_ns(usage_field samples) const;
    // Those two, and the CPU time of its workers.
    [[nodiscard]] Figure other_kernel_ns() const;
    // On a CPU, or held up.
    [[nodiscard]] double active_ns() const;
    // Of the cheapest calls, `share` of them all. It is at most that share of the whole.
    [[nodiscard]] double cheapest_cpu_cost_ns(double share) const;
    [[nodiscard]] Figure toll_pct() const;
    // Of the calls, if they are an estimate. The error is the longer side of the range.
    [[nodiscard]] std::optional<Range> call_range() const;
    [[nodiscard]] Figure error_pct() const;
    // Whether its times are scaled up from so few calls that they may be far from the average.
    [[nodiscard]] bool rests_on_few_calls() const;
    // The growth in CPU time under `what_if`. Faults and interrupts cross too, but pay only some
    // costs.
    [[nodiscard]] Figure slowdown_pct(bool with_traps) const;
};

}  // namespace systoll
