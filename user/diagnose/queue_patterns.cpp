// Threads that queue: at a lock, or for a CPU.
#include <algorithm>

#include "diagnose/branches.h"
#include "diagnose/patterns.h"

namespace systoll {
namespace {

// Threads always take turns at the GIL. It holds one up when another computes until it is asked to
// let go.
bool is_for_lock(const TreeLeaf& leaf) {
    return leaf.rule == RULE_GIL ? leaf.each_ns() >= kPromptNs
                                 : leaf.is_held_by(CAUSE_LOCK) || leaf.rule == RULE_SIGNAL_TURN;
}

// A thread has the lock for as long as others wait, so what it does then is a large branch. No one
// wait of its own is much longer than theirs, and what several do at once is not under the lock.
std::string holder_text(const Scope& scope, const Claim& waits) {
    if (waits.waits < kRepeatedOperations) return "";
    const double longest_own_ns = kWasteRatio * waits.longest().each_ns();
    const std::vector<Claim> branches = branches_of(scope, [&](const TreeLeaf& leaf) {
        if (!leaf.is_wait()) return !leaf.is_calls("futex*");
        return (is_held_up(leaf.rule) || wait_class_of(leaf.call) == CLASS_SLEEP) &&
               !is_for_lock(leaf) && leaf.rule != RULE_RUN_QUEUE &&
               leaf.each_ns() <= longest_own_ns;
    });
    std::vector<std::string> parts;
    for (const Claim& branch : branches) {
        if (parts.size() < 2 && branch.wait_ns <= (1 + kFairShare) * scope.span_ns() &&
            branch.ns() >= kLargeShare * std::min(scope.span_ns(), waits.wait_ns))
            parts.push_back(branch_text(scope, branch, branch.ns()));
    }
    return parts.empty() ? ""
                         : ". The holder is among the other threads, which were mostly " +
                               join(parts, "; or ");
}

}  // namespace

bool pool_waits_at_mutex(const Scope& scope) {
    std::map<std::uint64_t, std::pair<double, double>> by_function;  // at the mutex, and for work
    for (const CodeLeaf& leaf : scope.code) {
        if (leaf.branch < Branch::kHeldUp || leaf.samples == 0) continue;
        auto& [locked_ns, idle_ns] =
            by_function[leaf.stack->frames[leaf.stack->code()]->function_hash];
        locked_ns += leaf.rule == RULE_MUTEX ? real(leaf.ns) : 0;
        idle_ns += is_idle(leaf.rule) && leaf.rule != RULE_TIMER ? real(leaf.ns) : 0;
    }
    std::pair<double, double> most;
    for (const auto& [function, times_ns] : by_function) most = std::max(most, times_ns);
    return most.first > 0 && most.second >= kLargeShare * scope.span_ns();
}

std::string add_queue_behind(const Scope& scope, Claim& claim) {
    if (claim.ns() < kLargeShare * scope.span_ns()) return "";
    const double each_ns = claim.wait_ns / std::max(1.0, claim.waits);
    const Claim queued = scope.pick([&](const TreeLeaf& leaf) {
        return is_for_lock(leaf) && leaf.rule != RULE_FILE_LOCK &&
               kWasteRatio * leaf.each_ns() >= each_ns;
    });
    // Less than one thread on average is no queue.
    const bool is_queue = queued.wait_ns >= claim.wait_ns;
    claim += queued;
    return is_queue
               ? fmt::format("; others waited {} for a lock meanwhile", format_time(queued.wait_ns))
               : "";
}

Found find_herd(const Scope& scope) {
    const double wake_ups = scope.usage(USAGE_VOLUNTARY_SWITCHES);
    if (wake_ups < std::max(kRepeatedCalls, kCallsForAMessage * fruitful_calls(scope)) ||
        scope.cpu_ns() > kNoWorkNs * wake_ups ||
        scope.usage(USAGE_RUNNABLE_NS) <
            kWasteRatio * std::max(scope.usage(USAGE_CPU_NS), scope.span_ns() / 2))
        return {};
    const Claim calls = scope.pick_cheapest([](const TreeLeaf& leaf) {
        const std::uint8_t kind = wait_class_of(leaf.call);
        return is_poll(kind) != 0 || kind == CLASS_FUTEX
                   ? 1
                   : leaf.calls->sum(SUM_ERRORS) / std::max(1.0, leaf.calls->sum(SUM_COUNT));
    });
    const Claim claim = calls + scope.pick([](const TreeLeaf& leaf) {
        return leaf.rule == RULE_RUN_QUEUE || leaf.rule == RULE_MUTEX;
    });
    if (calls.cpu_ns < kLargeShare * scope.cpu_ns() || !scope.matters(claim)) return {};
    return Match{
        "thundering-herd", claim,
        fmt::format("woke its threads {} times, with {:.0f} queued for a CPU on average, and each "
                    "went back to sleep after {}",
                    format_count(wake_ups), scope.usage(USAGE_RUNNABLE_NS) / scope.span_ns(),
                    format_time(scope.cpu_ns() / wake_ups)),
        "Wake one thread for each job (a signal in place of a broadcast, or EPOLLEXCLUSIVE), or "
        "run fewer" +
            code_text(scope, calls)};
}

Found find_contention(const Scope& scope) {
    // Each kind of lock has its own holders and its own cure.
    const std::vector<Claim> kinds = split(scope.pick(is_for_lock), &TreeLeaf::rule);
    if (kinds.empty()) return {};
    const Claim& waits = kinds[0];
    const Rule rule = waits.longest().rule;
    // A lock whose holder is waiting for a CPU is not the limit.
    if (!scope.is_limit(waits) ||
        (rule != RULE_FILE_LOCK && 2 * waits.wait_ns < scope.usage(USAGE_RUNNABLE_NS)))
        return {};
    const TreeLeaf& longest = waits.longest();
    const std::vector<CodeRow> code = code_rows(scope, waits);
    // Only stacks tell a mutex from a pool's rest, and a few cannot speak for many waits.
    // With no probe on switches, one wait that a census met can stand for a second of others.
    const bool is_sampled = scope.interval->coverage.is_estimated(GROUP_SWITCHES);
    const bool is_guess = code.empty() ? !scope.code.empty() && is_sampled
                                       : waits.waits >= kRepeatedSetUps &&
                                             real(code[0].samples) < kRepeatedOperations;
    if (rule == RULE_MUTEX && (is_guess || pool_waits_at_mutex(scope))) return {};
    // A census meets the longest waits, and their mean says nothing of a flood of quick turns.
    if (rule == RULE_GIL && is_sampled &&
        longest.count < kFairShare * scope.usage(USAGE_VOLUNTARY_SWITCHES))
        return {};
    std::string evidence =
        fmt::format("waited {} for {}{}{}, with {:.1f} threads waiting on average",
                    format_time(waits.wait_ns), rule_text(rule), in_call(longest),
                    longest.object ? places_text(waits) : "", waits.wait_ns / scope.span_ns());
    if (const WakerRow* waker = longest.wait->waker();
        waker != nullptr && waker->waker.kind != WAKER_INTERRUPT &&
        (waker->waker.kind != WAKER_THREAD || waker->waker.comm != scope.program->sum->comm))
        evidence += "; it was released by " + printable(waker->label());
    const std::vector<StuckRow>& stuck = scope.interval->of<WaitReport>()->stuck;
    const auto oldest = std::ranges::find_if(stuck, [&](const StuckRow& row) {
        return row.program == scope.program && row.rule == rule;
    });
    if (oldest != stuck.end()) evidence += "; one has waited at least " + time_text(oldest->age_ns);
    const char* remedy =
        rule == RULE_GIL ? "Another thread computes meanwhile, so move that to another "
                           "process, or lower sys.setswitchinterval"
        : rule == RULE_FILE_LOCK
            ? "lslocks names the holder. Hold the lock for less, or lock smaller parts"
        : object_of(waits) == "mmap_lock" ? "Its threads share one address space, so map, unmap "
                                            "and protect memory less often, or use processes"
        : rule == RULE_KERNEL_LOCK
            ? "Spread the work over more files, folders or processes"
            : "Hold the lock for less, or split what it guards; more threads will not help";
    const std::string waiters =
        code.empty() || rule == RULE_GIL ? "" : ". They wait in " + printable(code[0].in_context);
    const std::string holder = rule == RULE_FILE_LOCK ? "" : holder_text(scope, waits);
    // The calls that wait and wake go with the waits.
    return Match{
        "lock-contention",
        wait_class_of(longest.call) == CLASS_FUTEX ? waits + scope.pick_calls("futex*") : waits,
        evidence, remedy + waiters + holder, longest.object ? object_of(waits) : ""};
}

Found find_starvation(const Scope& scope) {
    const Claim claim =
        scope.pick([](const TreeLeaf& leaf) { return leaf.rule == RULE_RUN_QUEUE; });
    const double cpu_ns = scope.usage(USAGE_CPU_NS);
    // The cgroup's figure is summed over CPUs and over all its processes. A throttled thread is
    // runnable, so this program's part is at most its own wait for a CPU.
    const double throttled_ns = std::min(claim.ns(), scope.usage(USAGE_THROTTLED_NS));
    const bool is_throttled = cpu_ns >= kLeastCpuOfSpan * scope.span_ns() &&
                              throttled_ns >= kNotableShare * (cpu_ns + claim.ns());
    // When the targets fill the host they have a queue, and their own work is what to look at.
    const bool fill_host = scope.interval->total.measured_cpu_ns.value_or(cpu_ns) >
                           (0.5 + kLeastWaitOfSpan) * scope.span_ns() * scope.interval->cpus;
    // Short waits are those of programs that hand work to each other on a busy host.
    const double turns =
        scope.usage(USAGE_VOLUNTARY_SWITCHES) + scope.usage(USAGE_INVOLUNTARY_SWITCHES);
    const bool is_queued =
        claim.ns() >= kPromptNs * turns &&
        claim.ns() >= kLargeShare * std::max(scope.span_ns(), scope.costs().active_ns()) &&
        claim.ns() >= (fill_host ? kUnlikeRatio : kStarvedRatio) * cpu_ns;
    if ((!is_throttled && !is_queued) || claim.ns() < 2 * kShortestTroubleNs) return {};
    const std::string& cgroup = scope.program->sum->cgroup;
    Match match{
        "cpu-starved", claim,
        fmt::format("ran for {} and waited {} for a CPU, not for a device; its cgroup{} was {}",
                    format_time(scope.cpu_ns()), format_time(claim.ns()),
                    cgroup.empty() ? "" : " " + printable(cgroup),
                    throttled_ns > 0
                        ? "throttled for up to " + format_time(throttled_ns) + " of that"
                        : "not throttled"),
        is_throttled ? "Raise the cgroup's CPU limit (cpu.max), or run fewer threads in it"
                     : "Run fewer threads, give it more CPUs or a higher weight, or move its "
                       "rivals; taskset -p shows which CPUs it may use"};
    match.follows_work =
        !is_throttled && 2 * scope.cpu_ns() > scope.span_ns() * scope.interval->cpus;
    if (match.follows_work)
        match.remedy =
            "Its own work fills the CPUs, so cut that, or give it more of them" +
            code_text(scope, scope.pick([](const TreeLeaf& leaf) { return !leaf.is_wait(); }));
    return match;
}

}  // namespace systoll
