#include "budget/sleep_ledger.h"

#include <algorithm>

#include "core/uses.h"
#include "core/wait_rules.h"

namespace systoll {

void SleepLedger::Account::add(const Sleep& sleep) {
    blocked_ns += sleep.blocked_ns;
    sampled_ns += sleep.sampled_ns;
    has_rules |= sleep.rule != NO_RULE;
    if (sleep.sampled_ns > 0 && sleep.rule != NO_RULE) {
        InWait& wait = waits[{hash_of(sleep.waited_on), wait_key(sleep.rule, sleep.call)}];
        wait.object = sleep.waited_on;
        wait.sampled_ns += sleep.sampled_ns;
        if (sleep.has_ended)
            wait.count += sleep.typical_ns > 0 ? sleep.sampled_ns / sleep.typical_ns : 1;
    }
    if (sleep.sampled_ns == 0 || sleep.call >= CALL_COUNT) return;
    calls[sleep.call].sampled_ns += sleep.sampled_ns;
    calls[sleep.call].sleeps += sleep.has_ended ? 1 : 0;
}

void SleepLedger::Account::charge(Activity& activity, double crossing_ns) const {
    for (const auto& [call, found] : calls) {
        Tally& tally = activity.rows[make_row_key(ROW_SYSCALL, 0, call)];
        tally.estimated = true;
        tally.sums[SUM_BLOCKED_NS] =
            std::max(tally.sums[SUM_BLOCKED_NS],
                     scaled(1, std::max(0.0, blocked_ns) * found.sampled_ns / sampled_ns));
        // Each sleep that was seen to end is a call, though no window saw it.
        const std::uint64_t more = found.sleeps - std::min(found.sleeps, tally.sums[SUM_COUNT]);
        tally.sums[SUM_COUNT] += more;
        tally.sums[SUM_UNTIMED] += more;
        tally.sums[SUM_CROSSING_NS] += scaled(more, crossing_ns);
        tally.cut_off += more;
        tally.unseen += more;
        tally.error.bias += real(more);
    }
}

void SleepLedger::Account::charge_waits(Activity& activity, ProcessSample* process) const {
    if (!has_rules || blocked_ns <= 0) return;
    const auto charge = [&](RowKey key, const ObjectRef& object, double count, double ns) {
        activity.usage[usage_of_rule(detail_of(key))] += scaled(1, ns);
        if (process != nullptr) add_wait(*process, key, object, scaled(1, count), scaled(1, ns));
    };
    if (waits.empty()) charge(wait_key(RULE_UNSEEN, CALL_NONE), nullptr, 0, blocked_ns);
    for (const auto& [key, wait] : waits)
        charge(key.second, wait.object, wait.count, blocked_ns * wait.sampled_ns / sampled_ns);
}

void SleepLedger::add(TaskId process, std::optional<TaskId> thread, const Sleep& sleep) {
    accounts_[{process, std::nullopt}].add(sleep);
    if (thread) accounts_[{process, thread}].add(sleep);
}

void SleepLedger::move_to(Sample& span) {
    for (const auto& [who, account] : std::exchange(accounts_, {})) {
        // One that is missing has been folded with others of its name.
        const auto process = span.processes.find(who.first);
        if (process == span.processes.end()) continue;
        ProcessSample& owner = process->second;
        Activity& activity = who.second ? owner.threads[*who.second] : owner;
        account.charge(activity, span.calibration.crossing_ns);
        account.charge_waits(activity, who.second ? nullptr : &owner);
    }
}

}  // namespace systoll
