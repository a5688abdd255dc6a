// The rules for waiting one's turn: at a lock, or for a CPU.
#include <fmt/core.h>

#include <algorithm>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "subjects/causes/rules.h"

namespace systoll {
namespace {

// Of the span. Runtimes take turns to hand over work too, and more so when they lack a CPU.
constexpr double kLeastTakingTurns = 0.4;
constexpr double kShortestStarvationNs = 100 * kMillisecond;

}  // namespace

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
    if (const WakerRow* waker = longest.waker())
        evidence += "; it was released by " + printable(waker->label());
    for (const StuckRow& stuck : ledger.interval.of<WaitReport>()->stuck) {
        if (stuck.program != &ledger.program || stuck.rule != longest.rule) continue;
        evidence += fmt::format("; one has waited at least {}", time_text(stuck.age_ns));
        break;
    }
    const bool is_hung = 2 * longest.unfinished_ns > longest.wait_ns;
    const char* remedy =
        longest.rule == RULE_FILE_LOCK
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
    if ((!throttled && !queued) || runnable_ns < kShortestStarvationNs) return;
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
