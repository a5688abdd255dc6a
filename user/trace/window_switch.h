// A process that holds the budgeted probes' links, and detaches them on time or on the alarm.
//
// It is a process, in a session of its own, so that it goes on doing that while systoll is stopped.
// It ends when systoll does, however that ends.
#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <functional>
#include <vector>

#include "base/fd.h"
#include "trace/calibrator.h"
#include "trace/window_probes.h"

namespace systoll {

// Of the budget, for the groups that stay attached between windows.
constexpr double kSteadyShare = 0.5;

class WindowSwitch {
public:
    struct Order {
        Groups attached = 0;  // as the sender believes; if it is wrong, the order is ignored
        Groups opened = 0;    // for the window
        Groups keep = 0;      // attached afterwards
        std::uint32_t generation = 0;
        std::uint64_t length_ns = 0;  // of the window; 0 to attach everything and stay so
        std::uint64_t allowance_ns = 0;
        int busy_cpu = 0;  // or -1
    };

    // The answer to an order, or news of an alarm.
    struct Report {
        bool obeyed = false;
        Groups attached = 0;
        std::uint64_t time_ns = 0;  // when counting started or stopped
        std::uint64_t length_ns = 0;
        std::uint64_t attached_for_ns = 0;
        std::array<std::uint64_t, GROUP_STANDING> attach_ns{};  // and detaching, in CPU time
        Calibration calibration{};
        std::array<char, 256> failure{};
    };

    // Takes over the probes, which are all attached. `budget` is a share of a CPU.
    WindowSwitch(const std::vector<ProbeSet>& sets, WindowProbes& windows, Calibrator& calibrator,
                 double budget);
    WindowSwitch(const WindowSwitch&) = delete;
    WindowSwitch& operator=(const WindowSwitch&) = delete;
    ~WindowSwitch();

    // It is called while the answer is awaited, and returns when it is next due.
    using Chore = std::function<std::uint64_t()>;
    Report command(Order order, const Chore& chore = {});
    // Readable when there is news.
    [[nodiscard]] int fd() const { return socket_.get(); }
    Report receive();

    [[nodiscard]] std::uint64_t cpu_ns() const;

private:
    Fd socket_;
    pid_t pid_ = -1;
    clockid_t clock_ = 0;
    std::uint64_t stay_away_until_ns_ = 0;
};

}  // namespace systoll
