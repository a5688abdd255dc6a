#include "model/settlement.h"

#include <algorithm>
#include <cmath>

namespace systoll {
namespace {

constexpr double kCpuTimeDoubt = 0.02;
constexpr double kFewestHits = 3;

// Student's t for 95%, near enough.
double t_factor(double samples) {
    const double freedom = std::max(1.0, samples - 1);
    return 1.96 + 2.4 / freedom + 3 / (freedom * freedom);
}

double chance(const Moments& moments, double residual_squares, double samples) {
    if (moments.seen == 0) return 0;
    const double counting = 4 * moments.x * moments.x / moments.seen;
    if (samples < 2) return std::max(counting, moments.x * moments.x);
    const double t = t_factor(samples);
    return std::max(counting, t * t * residual_squares * samples / (samples - 1));
}

// The task's time off the CPU is known exactly, and the censuses share it out among its calls.
void add_sleeps(AccountRow& row, const Account& account) {
    std::array<std::uint64_t, ROW_SUMS>& sums = row.tally.sums;
    const double blocked_ns = std::max(0.0, account.blocked_ns) * row.asleep_ns / account.asleep_ns;
    sums[SUM_BLOCKED_NS] = std::max(sums[SUM_BLOCKED_NS], static_cast<std::uint64_t>(blocked_ns));
    if (row.sleeps <= sums[SUM_COUNT]) return;
    // Each sleep that was seen to end is a call, though no window saw it.
    const std::uint64_t more = row.sleeps - sums[SUM_COUNT];
    sums[SUM_COUNT] += more;
    sums[SUM_UNTIMED] += more;
    row.tally.cut_off += more;
    row.tally.error.bias += real(more);
}

}  // namespace

void Moments::close(double cpu_ns, double stands_for_ns) {
    x += open;
    xx += open * open;
    xc += open * cpu_ns;
    xs += open * stands_for_ns;
    open = 0;
}

Moments& Moments::operator+=(const Moments& other) {
    *this = {x + other.x, xx + other.xx, xc + other.xc, xs + other.xs, seen + other.seen, 0};
    return *this;
}

void Account::close_window(double stands_for_ns) {
    if (open_cpu_ns == 0 && calls.open == 0) return;
    for (auto& [call, row] : rows) row.moments.close(open_cpu_ns, stands_for_ns);
    calls.close(open_cpu_ns, stands_for_ns);
    cpu_ns += open_cpu_ns;
    cpu_squares += open_cpu_ns * open_cpu_ns;
    open_cpu_ns = 0;
    hits++;
}

void Account::merge(const Account& other) {
    for (const auto& [call, theirs] : other.rows) {
        AccountRow& row = rows[call];
        row.tally.merge(theirs.tally);
        row.moments += theirs.moments;
        row.asleep_ns += theirs.asleep_ns;
        row.sleeps += theirs.sleeps;
    }
    calls += other.calls;
    for (const auto sum :
         {&Account::paced_calls, &Account::cpu_ns, &Account::cpu_squares, &Account::doubtful_ns,
          &Account::hits, &Account::blocked_ns, &Account::asleep_ns}) {
        this->*sum += other.*sum;
    }
}

double chance_by_time(const Moments& moments, const GroupWindows& windows) {
    const double rate = moments.x / windows.s;
    return chance(moments, moments.xx - 2 * rate * moments.xs + rate * rate * windows.ss,
                  windows.count);
}

Settlement::Settlement(const GroupWindows& windows, double span_ns, double unclocked_ns)
    : windows_(windows), span_ns_(span_ns), clocked_ns_(std::max(1.0, span_ns - unclocked_ns)) {}

// Scaling by CPU time is sound only for a task that the windows were likely to catch. For the
// others it would be right when they did and give nothing when they did not, and so too low.
bool Settlement::is_often_seen(const Account& account, const Activity& activity) const {
    const double running = real(activity.usage[USAGE_CPU_NS]) * windows_.count;
    const double waking = real(activity.usage[USAGE_VOLUNTARY_SWITCHES]) * windows_.length_ns;
    return account.hits > kFewestHits || (running + waking) / clocked_ns_ >= kFewestHits;
}

void Settlement::settle(Account& account, Activity& activity) const {
    const Method method = choose(account, activity);
    if (account.hits == 0) activity.unseen_cpu_ns = activity.usage[USAGE_CPU_NS];
    for (auto& [call, row] : account.rows) {
        Tally& tally = row.tally;
        tally.scale(method.factor);
        tally.error = error_of(row.moments, account, method);
        if (row.asleep_ns > 0) add_sleeps(row, account);
        activity.rows[make_row_key(ROW_SYSCALL, 0, call)].merge(tally);
    }
}

ErrorBar Settlement::error_of(const Moments& moments, const Account& account,
                              const Method& method) const {
    if (method.factor == 0) return {};
    double squared = chance_by_time(moments, windows_);
    if (method.by_cpu) {
        const double rate = moments.x / account.cpu_ns;
        squared =
            chance(moments, moments.xx - 2 * rate * moments.xc + rate * rate * account.cpu_squares,
                   account.hits);
    }
    return {squared * method.factor * method.factor, method.bias_share * moments.x * method.factor};
}

Settlement::Method Settlement::choose(const Account& account, const Activity& activity) const {
    if (windows_.s == 0) return {};
    const double by_time = span_ns_ / windows_.s;
    const double paced = account.calls.x > 0 ? account.paced_calls / account.calls.x : 1;
    double probe_ns = real(activity.usage[USAGE_EVENT_PROBE_NS]);
    for (const auto& [call, row] : account.rows) probe_ns += real(row.tally.sums[SUM_PROBE_NS]);
    const double cpu_ns = (real(activity.usage[USAGE_CPU_NS]) - probe_ns) * span_ns_ / clocked_ns_;
    if (account.cpu_ns == 0 || cpu_ns <= 0 || !is_often_seen(account, activity))
        return {by_time, false, 1 - paced};

    const Method on_cpu{cpu_ns / account.cpu_ns, true,
                        kCpuTimeDoubt + account.doubtful_ns / account.cpu_ns};
    // A paced caller needs no calibration at all. It shows itself by the two methods agreeing.
    const Method on_time{by_time * paced, false, kCpuTimeDoubt + 1 - paced};
    const double cpu_error = error_of(account.calls, account, on_cpu).size();
    const double time_error = error_of(account.calls, account, on_time).size();
    const bool agree =
        std::abs(on_cpu.factor - on_time.factor) * account.calls.x <= cpu_error + time_error;
    return agree && time_error < cpu_error ? on_time : on_cpu;
}

}  // namespace systoll
