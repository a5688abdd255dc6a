// What the probes saw in one window.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "core/sample.h"

namespace systoll {

struct Window {
    // Its duration is the window's length, and each group's `detached_ns` is the gap before it.
    // Threads have the rows and usage. Processes have uses, and the pages that files charge to
    // them.
    Sample seen;

    // How many times its own length the window stands for. 0 if the group was attached all along,
    // or sat this window out.
    [[nodiscard]] double weight(probe_group group) const {
        const std::uint64_t gap_ns = seen.coverage.groups.at(group).detached_ns;
        return gap_ns > 0 ? real(gap_ns + seen.duration_ns) / real(seen.duration_ns) : 0;
    }

    // Replaces the costs that the probes were given beforehand by those measured at the close.
    void recalibrate(const Calibration& booked, const Calibration& measured);
    // An exact stretch shows what the programs do as well as a window would.
    static Window from_exact(const Sample& stretch, std::uint64_t duration_ns);
};

// Earlier windows are kept for the spread of each ratio, and for tasks that are seldom caught.
constexpr std::size_t kWindowsKept = 64;
// Dead processes only lend their ratios to others of their name, and a fork storm has thousands.
constexpr std::size_t kDeadKeptOfAProgram = 256;
constexpr std::size_t kFewestWindowsOfDead = 8;

// Drops the oldest windows, and the oldest dead processes of each program that has enough.
void thin_earlier(std::vector<Window>& windows);

// What the probes did to one thread in one window.
struct Drag {
    double cpu_ns = 0;  // without them
    double probe_ns = 0;
    double slowdown = 1;  // how much more it would have done without them
};

Drag drag_on(const Activity& thread, const Sample& stretch);

}  // namespace systoll
