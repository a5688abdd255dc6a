#include "core/costs.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace systoll {

void Costs::add(const Costs& part) {
    tally.merge(part.tally);
    if (part.bytes) bytes = bytes.value_or(0) + *part.bytes;
    incomplete |= part.incomplete;
    missed_squared += part.missed_squared;
    in_flight += part.in_flight;
    unfinished_wait_ns += part.unfinished_wait_ns;
    longest_in_flight_ns = std::max(longest_in_flight_ns, part.longest_in_flight_ns);
    events.add(part.events);
    if (part.account) account = account.value_or(AccountSums{}) += *part.account;
}

void Costs::add_usage(const Costs& task) {
    if (!task.cpu_ns || !task.usage) return;
    cpu_ns = cpu_ns.value_or(0) + *task.cpu_ns;
    measured_cpu_ns = measured_cpu_ns.value_or(0) + task.measured_cpu_ns.value_or(0);
    own_code_ns = own_code_ns.value_or(0) + task.own_code_ns.value_or(0);
    probe_ns += task.probe_ns;
    if (!usage) usage.emplace();
    // Each process has its whole cgroup's figure.
    const std::uint64_t throttled_ns =
        std::max((*usage)[USAGE_THROTTLED_NS], (*task.usage)[USAGE_THROTTLED_NS]);
    std::ranges::transform(*usage, *task.usage, usage->begin(), std::plus{});
    (*usage)[USAGE_THROTTLED_NS] = throttled_ns;
}

std::vector<NamedCount> Costs::errnos() const {
    std::vector<NamedCount> counts;
    std::uint64_t named = 0;
    for (const Cell& cell : tally.errno_cells()) {
        if (cell.index == CELL_ERRNO) continue;
        counts.push_back({errno_name(static_cast<int>(cell.index - CELL_ERRNO)), cell.count});
        named += cell.count;
    }
    if (tally.sums[SUM_ERRORS] > named) counts.push_back({"other", tally.sums[SUM_ERRORS] - named});
    return counts;
}

Figure Costs::if_timed(double value) const {
    const bool nothing_happened = calls() == 0 && in_flight == 0;
    return nothing_happened || tally.estimated || calls() > tally.sums[SUM_UNTIMED] ? Figure(value)
                                                                                    : std::nullopt;
}

Figure Costs::if_waits_known(double value) const {
    return sum(SUM_BLOCKED_NS) + sum(SUM_RUNNABLE_NS) > 0 ? value : if_timed(value);
}

// Totals are merged raw and clamped only here, so that clamping a small row cannot bias a large
// one.
Figure Costs::kernel_ns() const {
    return if_timed(std::max(0.0, sum(SUM_SPENT_NS) - sum(SUM_INNER_NS)));
}

double Costs::cpu_cost_ns() const {
    return sum(SUM_CROSSING_NS) + kernel_ns().value_or(0);
}

Figure Costs::sampled_ns(usage_field samples) const {
    if (!samples_ticks || !usage || !measured_cpu_ns) return std::nullopt;
    const Figure ns = ratio(*measured_cpu_ns, (*usage)[samples], (*usage)[USAGE_SAMPLES]);
    if (!ns || samples != USAGE_FAULT_SAMPLES) return whole(ns);
    // The ticks fall in probes too, and most of those that run in no call run in a fault.
    const double probes_ns =
        std::max(0.0, real((*usage)[USAGE_EVENT_PROBE_NS]) - sum(SUM_INNER_NS));
    return whole(std::max(0.0, *ns - probes_ns));
}

Figure Costs::other_kernel_ns() const {
    const Figure in_faults = sampled_ns(USAGE_FAULT_SAMPLES);
    if (!in_faults) return std::nullopt;
    return *in_faults + *sampled_ns(USAGE_EXIT_SAMPLES) + real((*usage)[USAGE_WORKER_CPU_NS]);
}

double Costs::active_ns() const {
    return cpu_ns.value_or(0) + account.value_or(AccountSums{}).held_up_ns;
}

double Costs::cheapest_cpu_cost_ns(double share) const {
    double timed = 0;
    for (const Cell& cell : tally.time_cells()) timed += real(cell.count);
    if (share >= 1 || timed == 0) return share * cpu_cost_ns();
    double left = share * timed;
    double cost_ns = 0;
    for (const Cell& cell : tally.time_cells()) {
        const double taken = std::min(left, real(cell.count));
        cost_ns += taken * real(bucket_middle_ns(cell.index - CELL_TIME));
        left -= taken;
    }
    // The histogram includes waits, so it can exceed the CPU cost.
    return std::min(share * cpu_cost_ns(), cost_ns * sum(SUM_COUNT) / timed);
}

Figure Costs::toll_pct() const {
    if (!cpu_ns || *cpu_ns <= 0 || incomplete) return std::nullopt;
    return 100 * sum(SUM_CROSSING_NS) / *cpu_ns;
}

// The fewer calls were seen, the further above the estimate the truth can lie, and the less far
// below. This is Wilson's interval, in which the variance grows with the true count.
std::optional<Range> Costs::call_range() const {
    if (!tally.estimated) return std::nullopt;
    const ErrorBar& error = tally.error;
    const double count = sum(SUM_COUNT);
    if (!tally.seen()) return Range{std::max(0.0, count - error.size()), count + error.size()};
    const double unseen = real(tally.unseen);
    const double skew = unseen > 0 ? error.chance_squared / (2 * unseen) : 0;
    const double reach = std::sqrt(error.chance_squared + skew * skew);
    const double below = std::hypot(reach - skew, error.bias) + error.doubted;
    const double above = std::hypot(reach + skew, error.bias) + std::sqrt(missed_squared);
    return Range{std::floor(count - std::min(unseen, below)), std::ceil(count + above)};
}

Figure Costs::error_pct() const {
    const std::optional<Range> range = call_range();
    if (!range || calls() == 0) return std::nullopt;
    return 100 * std::max(range->high - sum(SUM_COUNT), sum(SUM_COUNT) - range->low) /
           sum(SUM_COUNT);
}

bool Costs::rests_on_few_calls() const {
    return tally.unseen > 0 && tally.seen() < kFewCalls;
}

Figure Costs::slowdown_pct(bool with_traps) const {
    if (!what_if || !toll_pct() || calls() == 0 || (with_traps && !usage)) return std::nullopt;
    const double crossing_ns = sum(SUM_CROSSING_NS) / sum(SUM_COUNT);
    const double change_ns =
        std::max(-crossing_ns, what_if->crossing_ns - (what_if->is_change ? 0 : crossing_ns));
    const std::uint64_t traps = with_traps
                                    ? (*usage)[USAGE_MINOR_FAULTS] + (*usage)[USAGE_MAJOR_FAULTS] +
                                          (*usage)[USAGE_INTERRUPTS]
                                    : 0;
    return 100 * change_ns * real(calls() + traps) / *cpu_ns;
}

}  // namespace systoll
