#include "budget/sleep_ledger.h"

#include <algorithm>

namespace systoll {

void SleepLedger::Account::add(const Sleep& sleep) {
    blocked_ns += sleep.blocked_ns;
    sampled_ns += sleep.sampled_ns;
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

void SleepLedger::add(TaskId process, std::optional<TaskId> thread, const Sleep& sleep) {
    accounts_[{process, std::nullopt}].add(sleep);
    if (thread) accounts_[{process, thread}].add(sleep);
}

void SleepLedger::move_to(Sample& span) {
    for (const auto& [who, account] : std::exchange(accounts_, {})) {
        // One that is missing has been folded with others of its name.
        const auto process = span.processes.find(who.first);
        if (process == span.processes.end()) continue;
        account.charge(who.second ? process->second.threads[*who.second] : process->second,
                       span.calibration.crossing_ns);
    }
}

}  // namespace systoll
