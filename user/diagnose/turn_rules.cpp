// The rules for waiting one's turn: at a lock, or for a CPU.
#include <fmt/core.h>

#include <algorithm>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "diagnose/rules.h"

namespace systoll {
namespace {

// Of the span. Runtimes take turns to hand over work too, and more so when they lack a CPU.
constexpr double kLeastTakingTurns = 0.4;
// A herd has this many threads in the queue for each that runs, and each runs no longer than this.
constexpr double kSmallestHerd = 4;
constexpr double kLongestVainRunNs = 20 * kMicrosecond;
constexpr std::string_view kPythonRuntime = "_PyRuntime";
constexpr double kShortestStarvationNs = 100 * kMillisecond;

}  // namespace

void find_herds(Ledger& ledger) {
    const Usage& usage = *ledger.costs.usage;
    const double wake_ups = real(usage[USAGE_VOLUNTARY_SWITCHES]);
    const double cpu_ns = *ledger.costs.cpu_ns;
    if (wake_ups < kFewestCalls || cpu_ns > kLongestVainRunNs * wake_ups ||
        real(usage[USAGE_RUNNABLE_NS]) < kSmallestHerd * real(usage[USAGE_CPU_NS]))
        return;
    Claim claim;
    double fruitful = 0;
    for (const SyscallRow& row : ledger.syscalls()) {
        fruitful += fruitful_calls(row);
        if (is_poll(row.call) || class_of(row.call) == CLASS_FUTEX)
            ledger.take(claim, row);
        else
            ledger.take(claim, row, share_of(row.costs, row.costs.sum(SUM_ERRORS)));
    }
    if (wake_ups < kCallsForAMessage * fruitful || claim.cpu_ns < kLargeShare * cpu_ns) return;
    const std::string code = ledger.code_of(claim);
    ledger.take_waits(claim, [](const WaitRow& row) { return row.rule == RULE_RUN_QUEUE; });
    if (!ledger.matters(claim)) return;
    ledger.raise(
        "thundering-herd", claim, {},
        fmt::format("woke its threads {} times, with {:.0f} queued for a CPU on average, and each "
                    "went back to "
                    "sleep after {}",
                    format_count(wake_ups), real(usage[USAGE_RUNNABLE_NS]) / ledger.span_ns(),
                    format_time(cpu_ns / wake_ups)),
        "Wake one thread for each job (a signal in place of a broadcast, or EPOLLEXCLUSIVE), or "
        "run fewer. " +
            code);
}

void find_contention(Ledger& ledger) {
    const auto takes_turns = [](const WaitRow& row) { return row.rule == RULE_TURN; };
    Claim turns;
    ledger.take_waits(turns, takes_turns);
    const bool are_turns_a_lock =
        turns.wait_ns >= std::max(kLeastTakingTurns * ledger.span_ns(),
                                  real((*ledger.costs.usage)[USAGE_RUNNABLE_NS]));
    Claim claim;
    const Places places = ledger.take_waits(claim, [&](const WaitRow& row) {
        return takes_turns(row)
                   ? are_turns_a_lock
                   : row.rule == RULE_SIGNAL_TURN ||
                         (is_held_up(row.rule) && cause_of_rule(row.rule) == CAUSE_LOCK);
    });
    if (!ledger.matters(claim, kLargeShare)) return;
    const WaitRow& longest = *claim.waits.front();
    std::string evidence =
        fmt::format("waited {} for {} in {}{}, with {:.1f} threads waiting on average",
                    format_time(claim.wait_ns), rule_text(longest.rule),
                    longest.call < CALL_COUNT ? call_label(longest.call) : "page faults",
                    longest.object ? places.text() : "", claim.wait_ns / ledger.span_ns());
    if (const WakerRow* waker = longest.waker();
        waker != nullptr && waker->waker.kind != WAKER_INTERRUPT)
        evidence += "; it was released by " + printable(waker->label());
    bool is_hung = false;
    for (const StuckRow& stuck : ledger.interval.of<WaitReport>()->stuck) {
        if (stuck.program != &ledger.program || stuck.rule != longest.rule) continue;
        evidence += fmt::format("; one has waited at least {}", time_text(stuck.age_ns));
        is_hung = 2 * real(stuck.age_ns * stuck.threads) >= claim.wait_ns;
        break;
    }
    // A wait that times out has no address, so the lock's name may be on its shorter waits alone.
    const bool times_out =
        longest.waker() == nullptr || longest.waker()->waker.kind == WAKER_INTERRUPT;
    const bool is_gil =
        (longest.object || times_out) && places.object().starts_with(kPythonRuntime);
    const char* remedy =
        is_gil ? "The lock is Python's GIL, so move the computing to another process, or lower "
                 "sys.setswitchinterval"
        : longest.rule == RULE_FILE_LOCK
            ? "lslocks names the holder. Hold the lock for less, or lock smaller parts"
        : longest.rule == RULE_KERNEL_LOCK ? "Spread the work over more files, folders or processes"
        : is_hung ? "The lock is not being released, so look at its holder, or for a deadlock"
                  : "Hold the lock for less, or split what it guards; more threads will not help";
    const std::string code = is_hung ? "" : ". " + ledger.code_of(claim, true);
    // The calls that wait and wake go with the waits.
    for (const SyscallRow& row : ledger.syscalls()) {
        if (class_of(row.call) == CLASS_FUTEX && class_of(longest.call) == CLASS_FUTEX)
            ledger.take(claim, row);
    }
    ledger.raise("lock-contention", claim, longest.object ? places : Places(), evidence,
                 remedy + code);
}

void find_starvation(Ledger& ledger) {
    const ProcessRow& process = *ledger.program.sum;
    const Usage& usage = *process.costs.usage;
    const double span_ns = ledger.span_ns();
    const double runnable_ns = real(usage[USAGE_RUNNABLE_NS]);
    const double cpu_ns = real(usage[USAGE_CPU_NS]);
    // The cgroup's figure is summed over CPUs and over all its processes. A throttled thread is
    // runnable, so this process's part is at most its own wait for a CPU.
    const double throttled_ns = std::min(runnable_ns, real(usage[USAGE_THROTTLED_NS]));
    const bool throttled = cpu_ns >= span_ns / 50 && throttled_ns >= 0.2 * (cpu_ns + runnable_ns);
    // A server that fills the host has a queue, and its own work is what to look at.
    const bool fills_host =
        ledger.interval.cpus > 0 && cpu_ns > 0.55 * span_ns * ledger.interval.cpus;
    const bool queued = runnable_ns >= 0.3 * span_ns &&
                        runnable_ns >= (fills_host ? 8 : 1.5) * cpu_ns &&
                        runnable_ns >= kLargeShare * ledger.costs.active_ns();
    const bool is_claimed = std::ranges::count(ledger.raised(), "thundering-herd") > 0;
    if ((!throttled && (!queued || is_claimed)) || runnable_ns < kShortestStarvationNs) return;
    Finding& finding = add_finding(ledger.findings, "cpu-starved", ledger.program, runnable_ns);
    finding.evidence = fmt::format(
        "ran for {} and waited {} for a CPU, not for a device; its cgroup{} was {}",
        format_time(*process.costs.cpu_ns), format_time(runnable_ns),
        process.cgroup.empty() ? "" : " " + process.cgroup,
        throttled_ns > 0 ? "throttled for up to " + format_time(throttled_ns) + " of that"
                         : "not throttled");
    finding.remedy = throttled
                         ? "Raise the cgroup's CPU limit (cpu.max), or run fewer threads in it"
                         : "Give it more CPUs or a higher weight, or move its rivals";
}

}  // namespace systoll
