// The rules for too many cheap calls.
#include <fmt/core.h>

#include <algorithm>

#include "base/clock.h"
#include "base/units.h"
#include "diagnose/rules.h"

namespace systoll {
namespace {

constexpr double kHighTollPct = 20;
constexpr double kLargeIoBytes = 32768;
constexpr double kMostlyFailing = 0.75;
// A poll or a nap that is shorter saves no CPU time.
constexpr double kShortestRestNs = 200 * kMicrosecond;

double cell_of(std::span<const Cell> cells, std::uint32_t index) {
    const auto found = std::ranges::find(cells, index, &Cell::index);
    return found != cells.end() ? real(found->count) : 0;
}

// Those that found no data, or none yet.
double empty_calls(const SyscallRow& row) {
    const Costs& costs = row.costs;
    if (is_named(row.call, "wait4 io_getevents io_pgetevents"))
        return std::max(0.0, costs.sum(SUM_COUNT) - costs.sum(SUM_ERRORS) - costs.sum(SUM_AMOUNT));
    if (class_of(row.call) == CLASS_FUTEX) return 0;
    return cell_of(costs.tally.errno_cells(), CELL_ERRNO + EAGAIN) +
           cell_of(costs.tally.size_cells(), CELL_SIZE);
}

bool hardly_rests(const Costs& costs) {
    return costs.sum(SUM_BLOCKED_NS) < kShortestRestNs * costs.sum(SUM_COUNT);
}

}  // namespace

double fruitful_calls(const SyscallRow& row) {
    const bool brings_work = (call_traits(row.call) & TRAIT_BYTES) != 0 ||
                             is_socket_call(row.call) || class_of(row.call) == CLASS_ACCEPT ||
                             class_of(row.call) == CLASS_AWAIT_IO ||
                             class_of(row.call) == CLASS_RING;
    return brings_work ? row.costs.sum(SUM_COUNT) - empty_calls(row) : 0;
}

void find_busy_polls(Ledger& ledger) {
    Claim claim;
    double fruitful = 0;
    for (const SyscallRow& row : ledger.syscalls()) {
        const double empty = empty_calls(row);
        fruitful += fruitful_calls(row);
        if (share_of(row.costs, empty) >= kMostlyFailing && hardly_rests(row.costs))
            ledger.take_cheapest(claim, row, share_of(row.costs, empty));
    }
    const Places places = ledger.places_of(claim);
    const bool reads_end = std::ranges::any_of(ledger.syscalls(), [&](const SyscallRow& row) {
        return claim.parts.contains(row.call) &&
               2 * cell_of(row.costs.tally.size_cells(), CELL_SIZE) > row.costs.sum(SUM_COUNT);
    });
    bool yields = false;
    for (const SyscallRow& row : ledger.syscalls()) {
        const bool waits = is_poll(row.call) || class_of(row.call) == CLASS_SLEEP ||
                           is_named(row.call, "sched_yield");
        const double calls = row.costs.sum(SUM_COUNT);
        if (!waits || !hardly_rests(row.costs) || calls < kCallsForAMessage * fruitful) continue;
        ledger.take(claim, row, 1 - fruitful / calls);
        yields |= !is_poll(row.call) && 2 * calls > claim.calls;
    }
    if (claim.calls < std::max(kFewestCalls, claim.cpu_ns / kShortestRestNs) ||
        !ledger.matters(claim) || !ledger.matters(ledger.with_own_work(claim), kLargeShare))
        return;
    const char* remedy =
        reads_end ? "A read of 0 bytes means the end, so close that descriptor or stop polling it"
        : yields ? "Block on the event itself, with a condition variable or poll. Waking up adds a "
                   "few microseconds"
                 : "Wait in poll or epoll with a real timeout, and only for events that it will "
                   "handle. Waking up adds a few microseconds";
    Finding& finding = ledger.raise(
        "busy-poll", claim, places,
        fmt::format("made {} that found nothing to do{}", claim.calls_text(), places.text()),
        fmt::format("{}. {}", remedy, ledger.code_of(claim)));
    ledger.expect_gain(finding, claim);
}

void find_error_loops(Ledger& ledger) {
    Claim claim;
    const SyscallRow* worst = nullptr;
    for (const SyscallRow& row : ledger.syscalls()) {
        const double share = share_of(row.costs, row.costs.sum(SUM_ERRORS));
        // A wait that times out has not failed.
        if (share < kMostlyFailing || class_of(row.call) == CLASS_FUTEX) continue;
        ledger.take_cheapest(claim, row, share);
        if (claim.parts.contains(row.call) &&
            (worst == nullptr || claim.part(row.call).cpu_ns > claim.part(worst->call).cpu_ns))
            worst = &row;
    }
    if (worst == nullptr || claim.calls < kFewestCalls ||
        !(ledger.matters(claim) || ledger.matters(ledger.with_own_work(claim), kLargeShare)))
        return;
    const std::vector<NamedCount> errnos = worst->costs.errnos();
    const std::string name = std::ranges::max_element(errnos, {}, &NamedCount::count)->name;
    const Places places = name == "EBADF" ? Places() : ledger.places_of(claim, USE_ERRORS);
    const char* remedy =
        name == "EAGAIN"   ? "Wait for readiness with poll or epoll, in place of trying again"
        : name == "ENOENT" ? "Shorten the search path, or remember what is absent"
        : name == "EBADF" && is_named(worst->call, "close fcntl")
            ? "Use close_range in place of trying every descriptor, or lower ulimit -n"
        : name == "EEXIST" ? "Remember what has been made already"
                           : "Fix the cause, or back off between tries";
    Finding& finding = ledger.raise(
        "error-loop", claim, places,
        fmt::format("failed in {} of its {} {} calls, mostly with {}{}",
                    format_percent(100 * share_of(worst->costs, worst->costs.sum(SUM_ERRORS))),
                    format_count(worst->costs.sum(SUM_COUNT)), call_label(worst->call), name,
                    places.text()),
        remedy);
    ledger.expect_gain(finding, claim);
}

void find_clock_fallback(Ledger& ledger) {
    Claim claim;
    for (const SyscallRow& row : ledger.syscalls()) {
        if (is_named(row.call, "gettimeofday")) {
            ledger.take(claim, row);
        } else if ((call_traits(row.call) & TRAIT_CLOCK) != 0) {
            ledger.take_cheapest(claim, row, share_of(row.costs, row.costs.sum(SUM_AMOUNT)));
        }
    }
    // It is a fault of the host, which every program on it pays for.
    if (claim.calls < kFewestCalls || !ledger.matters(claim, kLeastShare / 3)) return;
    const std::string& source = ledger.interval.clocksource;
    const char* remedy =
        "Use a clocksource that the vDSO can read, such as tsc; see "
        "/sys/devices/system/clocksource";
    if (source == "tsc")
        remedy = "The vDSO can read that one, so call the C library in place of the raw syscall";
    if (source == "kvm-clock" || source == "xen" || source == "arch_sys_counter")
        remedy =
            "systoll calibrate says whether the vDSO can read that one here. If so, call the C "
            "library in place of the raw syscall; if not, change the clocksource";
    Finding& finding = ledger.raise(
        "clock-fallback", claim, {},
        fmt::format("made {} that the vDSO should serve with no crossing; the clocksource is {}",
                    claim.calls_text(), source.empty() ? "unknown" : source),
        remedy);
    ledger.expect_gain(finding, claim);
}

void find_unbatched_async(Ledger& ledger) {
    Claim submits;
    Claim all;
    double submitted = 0;
    for (const SyscallRow& row : ledger.syscalls()) {
        if (is_named(row.call, "io_submit io_uring_enter")) {
            ledger.take(submits, row);
            submitted += row.costs.sum(SUM_AMOUNT);
        }
        if (is_named(row.call, "io_submit io_uring_enter io_getevents io_pgetevents"))
            ledger.take(all, row);
    }
    if (submits.calls < kFewestCalls || submitted < 0.25 * submits.calls ||
        submitted > 1.5 * submits.calls || !ledger.matters(all))
        return;
    ledger.raise(
        "unbatched-async", all, {},
        fmt::format("submitted {:.1f} I/O in each of {}, and crossed {:.1f} times for each I/O",
                    submitted / submits.calls, submits.calls_text(), all.calls / submitted),
        "Submit and reap several at a time (in fio, iodepth_batch_submit and "
        "iodepth_batch_complete_min). That saves CPU, but adds latency and can leave the device "
        "idle");
}

void find_high_toll(Ledger& ledger) {
    const Costs& costs = ledger.costs;
    Claim all;
    for (const SyscallRow& row : ledger.syscalls()) ledger.take(all, row);
    const bool large_io = real(costs.bytes.value_or(0)) >= kLargeIoBytes * costs.sum(SUM_COUNT);
    if (!costs.toll_pct() || 100 * all.crossing_ns < kHighTollPct * *costs.cpu_ns || large_io ||
        all.calls < kFewestCalls || !ledger.matters(all))
        return;
    const SyscallRow& busiest = *std::ranges::max_element(
        ledger.syscalls(), {}, [&](const SyscallRow& row) { return all.part(row.call).calls; });
    Claim most;
    ledger.take(most, busiest);
    const double busy_ns = *costs.cpu_ns + costs.probe_ns + real((*costs.usage)[USAGE_RUNNABLE_NS]);
    // It may have lived for only a part of the span.
    const bool never_waits = std::max(costs.sum(SUM_BLOCKED_NS),
                                      real(costs.longest_in_flight_ns.value_or(0))) < 0.2 * busy_ns;
    const bool cpu_bound = busy_ns >= 0.8 * ledger.span_ns() || never_waits;
    const Places places = ledger.places_of(most);
    const std::string remedy = remedy_for(busiest.call);
    Finding& finding = ledger.raise(
        "high-toll", all, places,
        fmt::format("made {}{}, and crossing alone takes {} of its CPU time", all.calls_text(),
                    places.text(), format_percent(100 * all.crossing_ns / *costs.cpu_ns)),
        fmt::format("{}. {}. {}",
                    cpu_bound ? "It is CPU-bound, so that costs throughput"
                              : "It mostly waits, so that costs CPU but little throughput",
                    remedy.empty() ? "Make fewer of those calls" : remedy, ledger.code_of(most)));
    ledger.expect_gain(finding, all);
}

}  // namespace systoll
