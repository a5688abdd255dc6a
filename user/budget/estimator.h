// Scales what the windows saw up to the whole of a span. docs/budget.md gives the reasoning.
#pragma once

#include <array>
#include <cstddef>
#include <span>

#include "budget/window.h"

namespace systoll {

// All that the windows have shown.
struct Sightings {
    std::span<const Window> windows;  // the oldest first
    std::size_t earlier = 0;          // that many came before the span, and only lend their ratios
    double tick_ns = 0;               // the scheduler's period
    // No window follows the last gap of a trace, so the one before it stands for it too.
    std::array<double, GROUP_STANDING> last_gap_ns{};

    [[nodiscard]] std::span<const Window> of_span() const { return windows.subspan(earlier); }
};

// `span` has what is counted without the windows: usage, and the events of groups that stayed
// attached. It gains the rest. The result depends on nothing but the arguments.
void estimate_calls(Sample& span, const Sightings& sightings, bool by_thread);
// For the rows and totals of the other groups, which have no counter to go by but time.
void estimate_events(Sample& span, const Sightings& sightings, bool by_thread);
// Follows `estimate_calls`, and corrects its rows by what was measured all the time: the ticks, the
// sleeps, and the calls that other tracepoints told of.
void correct_calls(Sample& span, double tick_ns);
// Shares each syscall's figures out among objects: its time by those that ticks and sleeps found it
// on, and the rest by the windows. It comes last.
void estimate_uses(Sample& span, const Sightings& sightings);

// Whether a task's ticks can stand for its CPU time, which they do not if it keeps step with them.
bool are_ticks_fair(double ticks, double tick_ns, double cpu_ns);

}  // namespace systoll
