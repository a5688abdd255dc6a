// Chooses how long windows and the gaps between them are, so that they stay within the budget.
//
// Each gap is long enough to pay for the window before it, and grows while the budget is overdrawn.
// A window ends early if the load jumps. A burst may spend half a second's worth at once, and the
// gaps that follow pay it back.
//
// The other groups of probes stay attached while together they take under half of the budget. Past
// that, the dearest joins the windows until it has been cheap for three seconds. Attaching is dear,
// so a window takes only the one such group that is the most overdue.
//
// The budget is charged with the probes, and with all the CPU time of attaching, detaching and
// calibrating them. A probe that runs from cold caches costs more than its calibration says, so one
// run in 16 is timed, and the excess is charged too. systoll's own work, reading the tables and
// walking the tasks, is paced to the budget separately.
//
// The process that opens and closes windows asks for the lowest real-time priority, so that a
// saturated host cannot hold one open.
#pragma once

#include <cstdint>
#include <random>
#include <vector>

namespace systoll {

class Pacer {
public:
    struct Cost {
        std::uint64_t end_ns = 0;
        std::uint64_t length_ns = 0;
        std::uint64_t probe_ns = 0;   // within the window, on the busiest CPU
        std::uint64_t attach_ns = 0;  // attaching, calibrating and detaching
        std::uint64_t harvest_ns = 0;
        double steady_share = 0;     // of the busiest CPU, in probes that stay attached
        std::uint64_t spent_ns = 0;  // in all, since the last window or the start
    };

    // The budget is a share of one CPU, such as 0.01.
    Pacer(double budget, std::uint64_t seed) : budget_(budget), random_(seed) {}

    // The probes have just overdrawn the budget, having lately taken that share of a CPU.
    void start(std::uint64_t now_ns, double share);
    void note(const Cost& cost);
    // Some of the probes that stayed attached are gone, and the next gap need not pay for them.
    void note_drop();

    // Whether a window that is due must wait, since the gap has cost `spent_ns`.
    [[nodiscard]] bool is_overdrawn(std::uint64_t now_ns, double spent_ns) const;
    // Random, so that the windows cannot keep step with a workload.
    [[nodiscard]] std::uint64_t draw_gap_ns() { return jitter(gap_ns_); }
    [[nodiscard]] std::uint64_t jitter(double mean_ns);
    // An index, the more likely the larger its weight.
    [[nodiscard]] int pick(const std::vector<double>& weights);
    [[nodiscard]] std::uint64_t length_ns() const;
    // A window ends early once the probes have taken this much of a CPU.
    [[nodiscard]] std::uint64_t allowance_ns() const;
    [[nodiscard]] bool can_stay_attached() const { return quiet_windows_ >= 2; }

private:
    [[nodiscard]] double planned_probe_ns() const;

    double budget_;
    std::mt19937_64 random_;
    double peak_share_ = 1;  // of a CPU that the probes take while attached
    std::uint64_t peak_at_ns_ = 0;
    double attach_ns_ = 0;
    double window_ns_ = 0;  // what the last one cost
    double gap_ns_ = 0;
    double steady_share_ = 0;
    double debt_ns_ = 0;  // spent beyond the budget, as of the last window
    std::uint64_t noted_at_ns_ = 0;
    int quiet_windows_ = 0;
};

}  // namespace systoll
