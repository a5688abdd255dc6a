// Scales what the windows saw up to the whole of a span.
//
// A window that saw 1% of the time did not see 1% of the calls, because the probes slow the program
// while they watch it. So systoll does not scale by time. Where the kernel counts a call, it takes
// that count:
//
// - The read and write families: `/proc/PID/io`'s, with their bytes. It does not have `recv` and
//   `send`.
// - `fork`, `vfork`, `clone`, `clone3`: New tasks.
// - `connect`: TCP connections begun.
// - `accept`, `accept4`: TCP connections that arrived at a listener. They go to the next process
//   that closes one, if that is within a second, so a program's count is surer than each process's.
// - A call that the windows seldom meet, and that sleeps: Its sleeps.
//
// Any other call is scaled by a counter that the kernel keeps for every task at all times:
//
//   calls = calls in the windows / the counter's growth in the windows * its growth in all
//
// If the windows saw one `epoll_wait` for every four reads, and the kernel counted a million reads,
// the estimate is 250,000. systoll takes the counter that the call follows most closely:
//
// - Reads, or writes: Whatever a server does once for each request.
// - Sleeps, or all context switches: Event loops, paced programs, and servers that answer one
//   request at a time.
// - Exits: Short-lived processes. Those of one name are pooled.
// - Time: CPU time less the probes', averaged with the ticks in calls: Programs that compute
//   between calls, or only call.
//
// To take the probes out of CPU time, systoll times a null call with and without them as each
// window closes. A real program can pay more than that loop does. If it makes null calls itself,
// such as `getpid`, their kernel time shows how much more.
//
// A process that few windows of an interval met borrows from up to 64 earlier ones. Of each name's
// dead processes, those keep only the latest 256, or eight windows' worth if that is more.
//
// An error bar adds up how much the windows disagree with each other, the luck in a small count,
// and the doubt about the probes' cost: a third of it for a program that calls often, and twice it
// for one that runs them cold. The same windows choose the counter, so the bar is widened to hold
// for all the counters at once. A bar is lopsided where few calls were seen: after one sighting the
// truth may be six times the estimate, but cannot be below 1. JSON has both ends, as `calls_low`
// and `calls_high`, and `calls_seen`.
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
