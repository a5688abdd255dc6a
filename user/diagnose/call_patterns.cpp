// Calls that are made for nothing, or one at a time.
#include <algorithm>

#include "diagnose/patterns.h"

namespace systoll {
namespace {

double cell_of(std::span<const Cell> cells, std::uint32_t index) {
    const auto found = std::ranges::find(cells, index, &Cell::index);
    return found != cells.end() ? real(found->count) : 0;
}

// Of all the syscall's calls, which under a budget may be estimated at fewer.
double share_of(const Costs& calls, double some) {
    return some / std::max({1.0, some, calls.sum(SUM_COUNT)});
}

bool hardly_rests(const Costs& calls) {
    return calls.sum(SUM_BLOCKED_NS) < kShortestRestNs * calls.sum(SUM_COUNT);
}

// Its calls that found something not ready, and those that then found that same thing ready.
std::pair<double, double> checks_in(const Scope& scope, const SyscallRow& row) {
    if (is_named(row.call, "wait4")) {
        // Its amount is the sum of the pids that it returned.
        const double calls = scope.successes("wait4");
        const double reaped = row.costs.sum(SUM_AMOUNT) > 0 ? std::min(calls, scope.forks) : 0;
        return {calls - reaped, reaped};
    }
    std::map<std::string_view, std::pair<double, double>> by_name;
    for (const TreeLeaf& leaf : scope.leaves) {
        if (leaf.call != row.call || leaf.use == nullptr || !leaf.object) continue;
        const double failed = leaf.count * leaf.failed_share();
        by_name[leaf.name()].first += failed;
        by_name[leaf.name()].second += leaf.count - failed;
    }
    std::pair<double, double> checks;
    for (const auto& [name, counts] : by_name) {
        checks.first += counts.first;
        checks.second += std::min(counts.first, counts.second);
    }
    return checks;
}

// A master may sleep while its workers happen to fail as often.
bool is_made_by_sleeper(const Scope& scope, Call call, const WaitRow& naps) {
    const auto& members = scope.program->members;
    const auto sleeper = std::ranges::find(members, naps.longest, &ProcessRow::id);
    if (sleeper == members.end()) return true;
    const auto row = std::ranges::find((*sleeper)->syscalls, call, &SyscallRow::call);
    return row != (*sleeper)->syscalls.end() &&
           2 * row->costs.sum(SUM_COUNT) * real(naps.wait_ns) >=
               real(naps.count) * real(naps.longest_ns);
}

}  // namespace

// A runtime parks its threads on a futex, and a nap there times out. It may wake that futex too.
bool only_naps(const TreeLeaf& leaf) {
    return leaf.is_calls("*nanosleep* sched_yield") ||
           (leaf.is_calls("futex*") &&
            share_of(*leaf.calls, cell_of(leaf.calls->tally.errno_cells(),
                                          CELL_ERRNO + ETIMEDOUT)) >= kLargeShare);
}

double empty_calls(Call call, const Costs& calls) {
    if (is_named(call, "wait4 io_getevents io_pgetevents"))
        return std::max(0.0, calls.sum(SUM_COUNT) - calls.sum(SUM_ERRORS) - calls.sum(SUM_AMOUNT));
    if (wait_class_of(call) == CLASS_FUTEX) return 0;
    return cell_of(calls.tally.errno_cells(), CELL_ERRNO + EAGAIN) +
           cell_of(calls.tally.size_cells(), CELL_SIZE);
}

double fruitful_calls(const Scope& scope) {
    double count = 0;
    for (const SyscallRow& row : scope.syscalls()) {
        if ((call_traits(row.call) & TRAIT_BYTES) != 0 || is_socket_call(row.call) ||
            is_named(row.call, "accept* io_getevents io_pgetevents* io_uring_enter"))
            count += row.costs.sum(SUM_COUNT) - empty_calls(row.call, row.costs);
    }
    return count;
}

Found find_busy_poll(const Scope& scope) {
    const double fruitful = fruitful_calls(scope);
    const Claim empty = scope.pick_cheapest([](const TreeLeaf& leaf) {
        const double share = share_of(*leaf.calls, empty_calls(leaf.call, *leaf.calls));
        return share >= kMostOfThem && hardly_rests(*leaf.calls) ? share : 0;
    });
    Claim claim = empty;
    for (const TreeLeaf& leaf : scope.leaves) {
        if (leaf.calls == nullptr || !hardly_rests(*leaf.calls) ||
            leaf.calls->sum(SUM_COUNT) < kCallsForAMessage * fruitful ||
            !(is_poll(wait_class_of(leaf.call)) != 0 || only_naps(leaf)))
            continue;
        const double share = 1 - share_of(*leaf.calls, fruitful);
        claim.add(leaf, share * leaf.ns, share * leaf.count);
    }
    if (claim.calls < std::max(kRepeatedCalls, claim.cpu_ns / kShortestRestNs) ||
        !scope.matters(claim) || !scope.matters(scope.with_own_work(claim), kLargeShare))
        return {};
    const Costs* reads = empty.empty() ? nullptr : empty.longest().calls;
    const TreeLeaf& longest = claim.longest();
    const bool is_ready = is_poll(wait_class_of(longest.call)) != 0 &&
                          2 * longest.calls->sum(SUM_AMOUNT) > longest.calls->sum(SUM_COUNT);
    const char* remedy =
        reads != nullptr &&
                2 * cell_of(reads->tally.size_cells(), CELL_SIZE) > reads->sum(SUM_COUNT)
            ? "A read of 0 bytes means the end, so close that descriptor or stop polling it"
        : is_ready ? "Each poll returns at once with a descriptor that it does not deal with, such "
                     "as one that has hung up, or is writable with nothing to send. Close that, or "
                     "take it out of the set"
        : longest.is_calls("sched_yield")
            ? "If that code is a library's thread pool, give it fewer threads or have them sleep, "
              "as OMP_WAIT_POLICY=passive does; otherwise block on a condition variable. Waking up "
              "adds a few microseconds"
        : only_naps(longest)
            ? "Block on the event itself, with a condition variable or poll. Waking up adds a few "
              "microseconds"
            : "Wait in poll or epoll with a real timeout. Waking up adds a few microseconds";
    return Match{
        "busy-poll",
        claim,
        fmt::format("made {} that led to no work{}", calls_text(claim), places_text(empty)),
        remedy + code_text(scope, claim),
        object_of(empty),
        true};
}

// Each sleep follows a check that failed. Whatever passes one was on average ready half a sleep
// before.
Found find_sleep_poll(const Scope& scope) {
    const auto is_nap = [](const TreeLeaf& leaf) {
        return cause_of_rule(leaf.rule) == CAUSE_TIMER && leaf.each_ns() >= kPromptNs &&
               is_named(leaf.call, "*nanosleep* *select*");
    };
    const Claim naps = scope.pick(is_nap);
    if (naps.waits < kRepeatedDelays) return {};
    for (const SyscallRow& row : scope.syscalls()) {
        if (!is_made_by_sleeper(scope, row.call, *naps.longest().wait)) continue;
        const auto [failed, all_passed] = checks_in(scope, row);
        const double passed = std::min(all_passed, naps.waits);
        if (failed < kMostOfThem * naps.waits || failed > 2 * (naps.waits + 1) ||
            passed < kRepeatedDelays)
            continue;
        const double each_ns = naps.wait_ns / naps.waits;
        const Claim late = scope.spread(passed * each_ns / 2, is_nap);
        if (late.ns() < kFairShare * scope.span_ns() || !scope.matters(late, kLargeShare)) continue;
        const Claim checks = scope.pick_calls(call_name(row.call));
        return Match{"sleep-poll", late,
                     fmt::format("slept {} times for {} between checks with {}{}, so it was up to "
                                 "that late for each of the {} that passed",
                                 format_count(naps.waits), format_time(each_ns),
                                 call_label(row.call), places_text(checks), format_count(passed)),
                     (is_named(row.call, "wait4")
                          ? "Block until the child ends, with wait or a pidfd"
                          : "Block on the event itself, or sleep for less at first") +
                         code_text(scope, naps),
                     object_of(checks)};
    }
    return {};
}

Found find_error_loop(const Scope& scope) {
    const Claim claim = scope.pick_cheapest([](const TreeLeaf& leaf) {
        // A wait that times out has not failed.
        if (share_of(*leaf.calls, leaf.calls->sum(SUM_ERRORS)) < kMostOfThem ||
            wait_class_of(leaf.call) == CLASS_FUTEX)
            return 0.0;
        return leaf.failed_share();
    });
    if (claim.calls < kRepeatedCalls ||
        !(scope.matters(claim) || scope.matters(scope.with_own_work(claim), kLargeShare)))
        return {};
    const TreeLeaf& worst = claim.longest();
    const std::vector<NamedCount> errnos = worst.calls->errnos();
    const std::string name = std::ranges::max_element(errnos, {}, &NamedCount::count)->name;
    const Claim named = name == "EBADF" ? Claim() : claim;
    const char* remedy =
        name == "EAGAIN"   ? "Wait for readiness with poll or epoll, in place of trying again"
        : name == "ENOENT" ? "Shorten the search path, or remember what is absent"
        : name == "EBADF" && worst.is_calls("close fcntl")
            ? "Use close_range in place of trying every descriptor, or lower ulimit -n"
        : name == "EBADF"
            ? "That descriptor is closed or was never opened, so end the loop on that error"
        : name == "EMFILE"
            ? "It has run out of descriptors. Close those that leak, or raise ulimit -n"
        : name == "EEXIST" ? "Remember what has been made already"
                           : "Fix the cause, or back off between tries";
    return Match{
        "error-loop",
        claim,
        fmt::format("failed in {} of its {} {} calls, mostly with {}{}",
                    format_percent(100 * share_of(*worst.calls, worst.calls->sum(SUM_ERRORS))),
                    format_count(worst.calls->sum(SUM_COUNT)), call_label(worst.call), name,
                    places_text(named)),
        remedy + code_text(scope, claim),
        object_of(named),
        true};
}

Found find_clock_fallback(const Scope& scope) {
    const Claim claim = scope.pick_cheapest([](const TreeLeaf& leaf) {
        if ((call_traits(leaf.call) & TRAIT_CLOCK) != 0)
            return share_of(*leaf.calls, leaf.calls->sum(SUM_AMOUNT));
        return leaf.is_calls("gettimeofday") ? 1.0 : 0.0;
    });
    if (claim.calls < kRepeatedCalls || !scope.matters(claim, kSmallShare)) return {};
    const std::string& source = scope.interval->clocksource;
    const char* remedy =
        source == "tsc"
            ? "The vDSO can read that one, so call the C library in place of the raw syscall"
        : source == "kvm-clock" || source == "xen" || source == "arch_sys_counter"
            ? "systoll calibrate says whether the vDSO can read that one here. If so, call the C "
              "library in place of the raw syscall; if not, change the clocksource"
            : "Use a clocksource that the vDSO can read, such as tsc; see "
              "/sys/devices/system/clocksource";
    return Match{
        "clock-fallback",
        claim,
        fmt::format("made {} that the vDSO should serve with no crossing; the clocksource is {}",
                    calls_text(claim), source.empty() ? "unknown" : source),
        remedy,
        "",
        true};
}

Found find_unbatched_async(const Scope& scope) {
    const Claim submits = scope.pick_calls("io_submit io_uring_enter");
    const Claim all = submits + scope.pick_calls("io_getevents io_pgetevents");
    double submitted = 0;
    for (const SyscallRow& row : scope.syscalls())
        submitted += submits.has_call(row.call) ? row.costs.sum(SUM_AMOUNT) : 0;
    // Calls that submit next to nothing are there to wait.
    if (submits.calls < kRepeatedCalls || kCallsForAMessage * submitted < submits.calls ||
        std::round(submitted / submits.calls) > 1 || !scope.matters(all))
        return {};
    return Match{
        "unbatched-async", all,
        fmt::format("submitted {:.1f} I/O in each of {}, and crossed {:.1f} times for each I/O",
                    submitted / submits.calls, calls_text(submits), all.calls / submitted),
        "Submit and reap several at a time (in fio, iodepth_batch_submit and "
        "iodepth_batch_complete_min). That saves CPU, but adds latency and can leave the device "
        "idle"};
}

}  // namespace systoll
