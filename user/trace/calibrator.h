// Measures what a null call costs with and without the probes, and tells the BPF programs.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "core/host.h"
#include "core/sample.h"
#include "trace/probes.h"
#include "trace/stopwatch.h"

namespace systoll {

// Belongs to the thread that made it: that thread's own calls take the path of a target's.
class Calibrator {
public:
    // Attaches the syscall probes, timing a null call before and after.
    explicit Calibrator(Probes& probes);

    // An untraced call cannot be timed without losing calls, but a traced one can, and the two
    // drift together.
    void follow_drift();
    // Under a budget the probes come and go, and both can be timed again and again. The window
    // switch does that with its copy of this object, and the upkeep thread adopts the result.
    void move_to_this_thread();
    [[nodiscard]] Calibration measure_around(const std::function<void()>& detach) const;
    void adopt(const Calibration& measured);
    // Needs the syscall probes detached, and the one on ticks attached.
    void measure_tick_share();
    [[nodiscard]] std::optional<CallSplit> split() const;

    [[nodiscard]] const Calibration& current() const { return current_; }

private:
    struct Traced {
        double total_ns;
        double inner_ns;
        std::uint32_t other_probes;  // that the total includes
    };

    [[nodiscard]] Traced time_traced() const;
    [[nodiscard]] row& own_row() const;
    void publish(const Traced& traced);

    Probes& probes_;
    Stopwatch stopwatch_;
    std::uint32_t slot_ = 0;
    // Shares of a traced call's time.
    double crossing_share_ = 0;
    double bystander_share_ = 0;
    double object_share_ = 0;
    // How much of a traced call's time is left without the tracers that came later, by the number
    // of others' probes. Their cost must not be taken for drift.
    std::map<std::uint32_t, double> dilutions_;
    std::vector<Traced> recent_;
    Calibration current_;
};

}  // namespace systoll
