// Windows see a hundredth of the time, while the probes slow the program. Whatever was measured all
// the time therefore comes first.
#include <sys/syscall.h>

#include <algorithm>
#include <cmath>

#include "budget/estimator.h"
#include "time_abi.h"

namespace systoll {
namespace {

// Shares, as standard errors: of a call's kernel time, for the probes' effect on it, and of its
// crossing, for the part of that which ticks find.
constexpr double kKernelDoubt = 0.2;
constexpr double kCrossingDoubt = 0.1;

// Gives a row that many calls, each like those that the windows saw. Its time asleep stays.
void set_count(Tally& tally, std::uint64_t count, double crossing_ns) {
    const Tally before = tally;
    const std::uint64_t seen = std::min(count, before.sums[SUM_COUNT] - before.unseen);
    if (before.sums[SUM_COUNT] > 0) {
        tally.scale(real(count) / real(before.sums[SUM_COUNT]));
    } else {
        tally.sums[SUM_UNTIMED] = tally.cut_off = count;
        tally.sums[SUM_CROSSING_NS] = scaled(count, crossing_ns);
    }
    tally.sums[SUM_BLOCKED_NS] = before.sums[SUM_BLOCKED_NS];
    tally.sums[SUM_COUNT] = count;
    tally.unseen = count - seen;
    tally.estimated = true;
}

// For the forks that succeeded, or the TCP connections that were made or accepted.
void take_count(Tally& tally, Call call, const Tally& time, double crossing_ns) {
    const double counted = real(time.sums[TIME_CALLS]);
    const double calls = real(tally.sums[SUM_COUNT]);
    const double errors = call_class(call) == CLASS_CONNECT ? 0 : real(tally.sums[SUM_ERRORS]);
    const double doubt = calls > 0 ? std::min(1.0, tally.error.size() / calls) : 0;
    // The calls on other kinds of socket are told of by nothing.
    const double others = call_class(call) == CLASS_FORK ? 0 : calls - errors - counted;
    if (others > doubt * calls) return;
    const double all = calls > errors ? counted * calls / (calls - errors) : counted + errors;
    set_count(tally, scaled(1, all), crossing_ns);
    tally.error = {.bias = doubt * (all - counted) +
                           std::max(others, real(time.sums[TIME_UNDATED_CALLS]))};
}

// A call that slept was made, though no window saw it. One call may have slept several times.
void take_sleeps(Tally& tally, std::uint64_t sleeps, double crossing_ns) {
    const std::uint64_t calls = tally.sums[SUM_COUNT];
    if (calls - tally.unseen >= kFewCalls) return;
    // The windows cut most of these calls, so few of them can have failed to sleep.
    const bool mostly_sleeps = 2 * tally.cut_off > calls;
    if (sleeps <= calls && !mostly_sleeps) return;
    const std::uint64_t count = std::max(sleeps, calls - tally.unseen);
    set_count(tally, count, crossing_ns);
    tally.error = {.bias = std::max(real(tally.unseen), real(calls) - real(count))};
}

// A rare call that is long falls between the windows, but not between the ticks. Each of the two
// estimates counts by the inverse of its variance.
void take_ticks(Tally& tally, double ticks, double each_ns, double tick_share) {
    const double crossing_ns = real(tally.sums[SUM_CROSSING_NS]);
    const double by_windows = real(tally.sums[SUM_SPENT_NS]) - real(tally.sums[SUM_INNER_NS]);
    const double by_ticks = ticks * each_ns - tick_share * crossing_ns;
    const double larger = std::max({by_windows, by_ticks, 1.0});
    const double seen = real(tally.sums[SUM_COUNT] - tally.unseen);
    const double of_windows = larger * larger * (kKernelDoubt * kKernelDoubt + 1 / (seen + 1));
    const double of_ticks =
        each_ns * (larger + crossing_ns) + std::pow(kCrossingDoubt * crossing_ns, 2);
    const double weight = tally.sums[SUM_SPENT_NS] == 0 ? 1 : of_windows / (of_windows + of_ticks);
    tally.estimated = true;
    tally.sums[SUM_SPENT_NS] = tally.sums[SUM_INNER_NS] +
                               scaled(1, std::max(0.0, std::lerp(by_windows, by_ticks, weight)));
}

// No tracepoint tells which of the two calls accepted a connection.
Call call_that_accepts(const Activity& activity) {
    const auto has_made = [&](Call call) {
        const Tally& tally = activity.rows.get(syscall_key(call));
        return tally.sums[SUM_COUNT] + tally.sums[SUM_BLOCKED_NS] > 0;
    };
    return has_made(own_call(SYS_accept)) && !has_made(own_call(SYS_accept4))
               ? own_call(SYS_accept)
               : own_call(SYS_accept4);
}

void correct_counts(Activity& activity, bool is_process, const Sample& span) {
    const double crossing_ns = span.calibration.crossing_ns;
    // The harvest has given each of these a syscall's row, so none is added.
    for (const auto& [key, time] : activity.rows) {
        if (kind_of(key) != ROW_TIME) continue;
        const bool accepts = call_class(call_of(key)) == CLASS_ACCEPT;
        // A process's accepted connections are all counted under its first thread.
        const bool is_whole =
            call_class(call_of(key)) == CLASS_FORK ||
            (!span.coverage.is_estimated(GROUP_CONNECTIONS) && (is_process || !accepts));
        const std::uint64_t counted = is_whole ? time.sums[TIME_CALLS] : 0;
        const Call call = accepts && counted > 0 ? call_that_accepts(activity) : call_of(key);
        Tally& tally = activity.rows[syscall_key(call)];
        const std::uint64_t before = tally.sums[SUM_COUNT];
        if (counted > 0) {
            take_count(tally, call, time, crossing_ns);
        } else if (time.sums[TIME_SLEEPS] > 0 && (call_traits(call) & TRAIT_ACCOUNTED) == 0) {
            take_sleeps(tally, time.sums[TIME_SLEEPS], crossing_ns);
        }
        activity.calls_error.bias += std::abs(real(tally.sums[SUM_COUNT]) - real(before));
    }
}

void correct_times(Activity& activity, const Calibration& costs, double tick_ns) {
    const double ticks = real(activity.usage[USAGE_TICKS]);
    if (!are_ticks_fair(ticks, tick_ns, real(activity.unwatched_cpu_ns))) return;
    double calls = 0;
    double own_ns = real(activity.usage[USAGE_CPU_NS]) - real(activity.usage[USAGE_EVENT_PROBE_NS]);
    // Those that were held back until a call had returned are of any call alike.
    double late_ticks = real(activity.usage[USAGE_TICKS_IN_CALLS]);
    for (const auto& [key, tally] : activity.rows) {
        if (kind_of(key) == ROW_TIME) late_ticks -= real(tally.sums[TIME_TICKS]);
        if (kind_of(key) != ROW_SYSCALL) continue;
        calls += real(tally.sums[SUM_COUNT]);
        own_ns -= real(tally.sums[SUM_PROBE_NS]);
    }
    for (auto& [key, tally] : activity.rows) {
        if (kind_of(key) != ROW_SYSCALL || own_ns <= 0) continue;
        const Tally& time = activity.rows.get(make_row_key(ROW_TIME, 0, call_of(key)));
        const double share = real(tally.sums[SUM_COUNT]) / std::max(1.0, calls);
        take_ticks(tally, real(time.sums[TIME_TICKS]) + std::max(0.0, late_ticks) * share,
                   own_ns / ticks, costs.tick_share);
    }
}

}  // namespace

// Time that is stolen, or taken by interrupts, has ticks and is no CPU time.
bool are_ticks_fair(double ticks, double tick_ns, double cpu_ns) {
    constexpr double kMostStolen = 0.15;
    const double expected = cpu_ns / tick_ns;
    return ticks > 0 &&
           std::abs(ticks - expected) <= 3 * std::sqrt(expected) + kMostStolen * expected;
}

void correct_calls(Sample& span, double tick_ns) {
    const auto correct = [&](Activity& activity, bool is_process) {
        correct_counts(activity, is_process, span);
        correct_times(activity, span.calibration, tick_ns);
        activity.rows.erase_if([](const auto& row) { return row.second.sums == Tally().sums; });
    };
    for (auto& [id, process] : span.processes) {
        correct(process, true);
        for (auto& [tid, thread] : process.threads) correct(thread, false);
    }
}

}  // namespace systoll
