// Keeps a trace within its overhead budget: exact while that is cheap, and otherwise in windows.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "budget/estimator.h"
#include "budget/pacer.h"
#include "trace/harvester.h"
#include "trace/loaded_subjects.h"
#include "trace/window_switch.h"

namespace systoll {

class BudgetController {
public:
    // They outlive it.
    struct Parts {
        Probes& probes;
        LoadedSubjects& subjects;
        WindowProbes& windows;
        Calibrator& calibrator;
        Harvester& harvester;
        Sample& pending;
    };

    // Everything is attached, and not yet counting.
    BudgetController(const Parts& parts, double budget_pct, bool by_thread);

    [[nodiscard]] bool is_exact() const { return attached_ == kAllGroups; }
    // Where whatever is harvested now belongs.
    Sample& destination() { return is_exact() ? parts_.pending : span_; }

    // `act` is due at that time, or when the descriptor is readable.
    [[nodiscard]] std::uint64_t due_ns() const;
    [[nodiscard]] int fd() const { return switch_.fd(); }
    void act();
    // Learns of any alarm. Unlike `act`, this may be called from any thread.
    void take_news();

    // Follows a census. Moves the estimates so far, and their coverage, to the pending Sample.
    void close_interval(std::uint64_t time_ns);
    // Takes any news, and stops counting.
    void stop();

    [[nodiscard]] std::uint64_t switch_cpu_ns() const { return switch_.cpu_ns(); }

private:
    // The busiest CPU's time in each group's probes, and in all of them.
    struct Spent {
        std::array<double, PROBE_GROUPS> group_ns{};
        double busiest_ns = 0;
        double steady_ns = 0;  // in those that are attached between windows
    };

    void start_estimating(const WindowSwitch::Report& report);
    void note_drop(const WindowSwitch::Report& report);
    void stay_attached();
    void trace_window();
    void take_window(const WindowSwitch::Report& report, Groups opened);
    void remember(Window window);
    // Takes a census in place of the probe on switches, if one is due. Returns when the next is.
    std::uint64_t follow_sleeps();
    void estimate_span(std::uint64_t time_ns);
    [[nodiscard]] bool follows_switches() const;
    Spent read_spending(bool pick_cpu);
    [[nodiscard]] Groups cheap_groups(double steady_share);
    [[nodiscard]] Groups due_groups() const;

    Parts parts_;
    double budget_;
    WindowSwitch switch_;
    Pacer pacer_;
    bool by_thread_;
    Sample span_;  // what is counted without the windows: usage, and groups that stay attached
    std::vector<Window> windows_;
    std::size_t earlier_windows_ = 0;  // of those, the ones before the span
    Groups attached_ = kAllGroups;

    std::uint64_t next_window_ns_ = kNever;
    std::uint64_t next_census_ns_ = kNever;
    std::uint64_t sought_paid_ns_ = 0;  // when the censuses that ticks asked for will be paid for
    bool lost_connections_ = false;     // their probe has been detached during the span
    std::uint64_t reported_at_ns_ = 0;
    bool stopped_ = false;
    std::uint64_t span_start_ns_ = 0;
    std::uint64_t exits_before_ = 0;
    // For each group that is detached.
    struct Gap {
        std::uint64_t unseen_since_ns = 0;
        std::uint64_t reported_until_ns = 0;
        // What it has cost in the windows since then.
        std::uint64_t judged_at_ns = 0;
        double spent_ns = 0;
        double seen_ns = 0;
        std::uint64_t attach_ns = 0;  // what joining its last window cost
    };
    std::array<Gap, GROUP_STANDING> gaps_{};

    std::vector<cpu_budget> spending_;
    std::uint64_t spending_at_ns_ = 0;
    std::uint64_t booked_switch_ns_ = 0;
    double unpaid_ns_ = 0;  // of all that was spent, what the pacer has not been told of
    int busy_cpu_ = 0;
    Coverage coverage_;
};

}  // namespace systoll
