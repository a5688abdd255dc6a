// The figures behind one line of a report.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/figure.h"
#include "core/sample.h"

namespace systoll {

struct PageCounts : std::array<std::uint64_t, PAGE_COUNTERS> {
    PageCounts() : array{} {}

    PageCounts& operator+=(const PageCounts& other) {
        for (std::size_t i = 0; i < size(); i++) (*this)[i] += other[i];
        return *this;
    }
    [[nodiscard]] bool all_zero() const {
        return std::ranges::all_of(*this, [](std::uint64_t pages) { return pages == 0; });
    }
    // How much the file or cgroup matters.
    [[nodiscard]] std::uint64_t weight() const {
        return (*this)[PAGES_ADDED] + (*this)[PAGES_EVICTED] + (*this)[PAGES_DROPPED] +
               (*this)[PAGES_DIRTIED];
    }
};

struct StallTotal {
    std::uint64_t count = 0;
    std::uint64_t ns = 0;
};

// A task's time off the CPU. With its CPU time, that is all of its threads' time.
struct Account {
    double held_up_ns = 0;  // its wait for a CPU included
    double idle_ns = 0;
    double unknown_ns = 0;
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
    bool incomplete = false;    // its calls are partly under (overflow), or mostly unseen
    double missed_squared = 0;  // calls of a kind that the windows can have missed altogether
    std::optional<PageCounts> pages;
    std::uint64_t page_bytes = 0;
    std::uint64_t read_in_pages = 0;  // of the pages added, those that reads and read-ahead added
    std::optional<StallTotal> stalls;
    std::optional<Usage> usage;  // of the process or thread
    bool counts_interrupts = false;
    bool counts_refaults = false;
    bool counts_written = false;
    bool counts_io = false;
    bool counts_waits = false;
    bool samples_ticks = false;
    std::optional<Account> account;  // of the process or thread
    double probe_ns = 0;             // of the process or thread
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
    [[nodiscard]] Figure read_hit_pct() const;
};

}  // namespace systoll
