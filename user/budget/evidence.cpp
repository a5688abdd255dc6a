#include "budget/evidence.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "budget/ratio.h"

namespace systoll {
namespace {

// The accuracy that the `truth` benchmark asks of a calibrated cost.
constexpr double kCalibrationDoubt = 0.1;
// How far the probes' cost to a task may be from their calibration, as shares of it: if its null
// calls have shown the excess, if it calls so often that they run warm, and if they run cold.
constexpr double kKnownProbeDoubt = 0.2;
constexpr double kWarmProbeDoubt = 1.0 / 3;
constexpr double kColdProbeDoubt = 2;
// It takes work to make them cold, so that costs at most this share of the task's own time.
constexpr double kMostColdShare = 0.2;
constexpr std::array kEventCounters{kReads, kWrites, kSleeps, kSwitches, kExits};

// Whether it does no more in the kernel than the call by which a crossing is calibrated.
bool is_null_call(Call call) {
    constexpr std::array<std::string_view, 7> kNames{"getpid",  "getppid", "gettid", "getuid",
                                                     "geteuid", "getgid",  "getegid"};
    return std::ranges::count(kNames, call_name(call)) > 0;
}

// The share by which a count grows if each call takes that share less time.
double rise_if_less_by(double share) {
    return share / std::max(0.25, 1 - share);
}

double sum_from(const std::vector<double>& series, std::size_t first) {
    return std::accumulate(series.begin() + static_cast<std::ptrdiff_t>(first), series.end(), 0.0);
}

double kernel_ns_of(const Tally& tally) {
    return real(tally.sums[SUM_SPENT_NS]) - real(tally.sums[SUM_INNER_NS]);
}

// The counter that the kernel adds the call itself to.
std::optional<Counter> own_counter(Call call, Counter reading, Counter writing) {
    const unsigned traits = call_traits(call);
    if ((traits & TRAIT_ACCOUNTED) == 0) return std::nullopt;
    return (traits & (TRAIT_WRITES_ARG0 | TRAIT_WRITES_ARG2)) != 0 ? writing : reading;
}

void set_bytes(Tally& tally, const Tally& shape, double bytes) {
    const double factor = bytes / real(shape.sums[SUM_AMOUNT]);
    for (const row_sum sum : {SUM_AMOUNT, SUM_BUFFERED_BYTES, SUM_WRITTEN_BYTES})
        tally.sums[sum] = scaled(shape.sums[sum], factor);
}

}  // namespace

Sighting::Sighting(const Window& in, std::size_t index, const Activity& seen)
    : window(index),
      thread(&seen),
      drag(drag_on(seen, in.seen)),
      weight(std::max(1.0, in.weight(GROUP_SYSCALLS)) * drag.slowdown) {
    counters[kCpu] = drag.cpu_ns;
    const double tick_share = in.seen.calibration.tick_share;
    for (const auto& [key, tally] : seen.rows) {
        if (kind_of(key) != ROW_SYSCALL) continue;
        calls += real(tally.sums[SUM_COUNT]);
        counters[kInCalls] += tick_share * real(tally.sums[SUM_CROSSING_NS]) + kernel_ns_of(tally);
    }
    counters[kInCalls] = tick_share > 0 ? std::max(0.0, counters[kInCalls]) : 0;
    for (int field = 0; field < IO_FIELDS; field++)
        counters.at(kReads + field) = real(seen.usage.at(USAGE_READS + field));
    counters[kSleeps] = real(seen.usage[USAGE_VOLUNTARY_SWITCHES]);
    counters[kSwitches] = counters[kSleeps] + real(seen.usage[USAGE_INVOLUNTARY_SWITCHES]);
    counters[kExits] = real(seen.usage[USAGE_EXITS]);
}

Unwatched& Unwatched::operator+=(const Unwatched& other) {
    std::ranges::transform(counters, other.counters, counters.begin(), std::plus{});
    ticks += other.ticks;
    ticks_in_calls += other.ticks_in_calls;
    return *this;
}

Evidence::Evidence(const std::vector<const Sighting*>& sightings, std::size_t first_of_span) {
    std::vector<std::size_t> windows;
    windows.reserve(sightings.size());
    for (const Sighting* sighting : sightings) windows.push_back(sighting->window);
    std::ranges::sort(windows);
    windows.erase(std::ranges::unique(windows).begin(), windows.end());
    const auto place_of = [&](std::size_t window) {
        return static_cast<std::size_t>(std::ranges::lower_bound(windows, window) -
                                        windows.begin());
    };
    first_used_ = place_of(first_of_span);
    borrows_ = first_used_ > 0 && windows.size() - first_used_ < kFewestWindows;
    if (borrows_) first_used_ = 0;
    for (Series& series : counters_) series.resize(windows.size());
    for (Series* series : {&calls_, &probe_ns_, &inner_ns_}) series->resize(windows.size());
    for (const Sighting* sighting : sightings) add(*sighting, place_of(sighting->window));
    take_out_excess();
}

// A null call has no kernel time. Any that it shows is the probes', which run slower amid a
// program's own code than in the calibrating loop.
void Evidence::take_out_excess() {
    double seen = 0;
    double excess_ns = 0;
    double inner_ns = 0;
    for (const auto& [call, row] : rows_) {
        if (!is_null_call(call)) continue;
        seen += row.seen;
        excess_ns += sum_from(row.kernel_ns, 0);
        inner_ns += row.inner_ns;
    }
    doubted_inner_ns_ = sum_from(inner_ns_, 0);
    if (seen < kFewCalls || 2 * seen < seen_calls_ || inner_ns <= 0) return;
    doubted_inner_ns_ -= inner_ns;
    const double excess = excess_.emplace(excess_ns / inner_ns);
    const auto take_out = [&](Series& from, const Series& calibrated) {
        for (std::size_t i = 0; i < from.size(); i++)
            from[i] = std::max(from[i] / 2, from[i] - excess * calibrated[i]);
    };
    take_out(counters_[kCpu], probe_ns_);
    take_out(counters_[kInCalls], inner_ns_);
    for (auto& [call, row] : rows_)
        row.shape.sums[SUM_INNER_NS] =
            scaled(row.shape.sums[SUM_INNER_NS], std::max(0.0, 1 + excess));
}

void Evidence::add(const Sighting& sighting, std::size_t place) {
    const double weight = sighting.weight;
    for (std::size_t counter = 0; counter < kCounters; counter++) {
        counters_[counter][place] += weight * sighting.counters[counter];
        seen_[counter] += sighting.counters[counter];
    }
    calls_[place] += weight * sighting.calls;
    seen_calls_ += sighting.calls;
    probe_ns_[place] += weight * sighting.drag.probe_ns;
    for (const auto& [key, tally] : sighting.thread->rows) {
        if (kind_of(key) != ROW_SYSCALL) continue;
        Row& row = rows_[call_of(key)];
        for (Series* series : {&row.calls, &row.bytes, &row.kernel_ns})
            series->resize(counters_[kCpu].size());
        row.calls[place] += weight * real(tally.sums[SUM_COUNT]);
        row.bytes[place] += weight * real(tally.sums[SUM_AMOUNT]);
        row.kernel_ns[place] += weight * kernel_ns_of(tally);
        row.seen += real(tally.sums[SUM_COUNT]);
        row.inner_ns += weight * real(tally.sums[SUM_INNER_NS]);
        inner_ns_[place] += weight * real(tally.sums[SUM_INNER_NS]);
        if (place < first_used_) continue;
        Tally weighted = tally;
        if ((call_traits(call_of(key)) & TRAIT_NO_RETURN) == 0)
            weighted.cut_off = weighted.sums[SUM_UNTIMED];
        weighted.sums[SUM_PROBE_NS] = weighted.sums[SUM_BLOCKED_NS] = 0;
        weighted.scale(weight);
        row.shape.merge(weighted);
    }
}

double Evidence::total(Counter counter) const {
    return sum_from(counters_.at(counter), 0);
}

double Evidence::Fit::error() const {
    return std::hypot(chance, bias);
}

// Each counts by the inverse of its variance.
Evidence::Fit Evidence::Fit::joined(const Fit& other) const {
    const double theirs = std::pow(error() / std::hypot(error(), other.error()), 2);
    const double ours = 1 - theirs;
    const double mean = ours * value + theirs * other.value;
    // Both rest on the same windows and the same calibration, so they err together. Where they
    // disagree by more than that, one of them is wrong.
    return {counter, mean, ours * chance + theirs * other.chance,
            std::max(ours * bias + theirs * other.bias,
                     std::min(ours, theirs) * std::abs(value - other.value) / std::max(1.0, mean)),
            scatter};
}

std::optional<Evidence::Fit> Evidence::fit(const Series& series, double seen, Counter counter,
                                           const Unwatched& unwatched) const {
    const Series& scales = counters_.at(counter);
    const double used = sum_from(scales, first_used_);
    if (used <= 0) return std::nullopt;
    const Ratio ratio = ratio_of(series, scales);
    // However well the windows agree, a few events say little: one more or less was luck.
    seen = std::min(seen, seen_.at(counter));
    const double chance = std::max(ratio.error * std::sqrt(total(counter) / used),
                                   std::min(2 / std::sqrt(seen), 4 / seen));
    // A slowed program may batch its work differently, unless its calls come in a fixed order.
    // What a process does in its whole life does not depend on its pace.
    return Fit{counter, unwatched.counters.at(counter) * sum_from(series, first_used_) / used,
               chance, counter == kExits ? 0 : std::min(ratio.scatter, probe_share()),
               ratio.scatter};
}

double Evidence::probe_share() const {
    const double probe_ns = sum_from(probe_ns_, 0);
    return probe_ns / std::max(1.0, probe_ns + total(kCpu));
}

// CPU time rests on the probes' whole cost, and the ticks only on the part within the calls.
std::optional<Evidence::Fit> Evidence::fit_by_time(const Series& series, double seen,
                                                   const Unwatched& unwatched) const {
    std::optional<Fit> by_cpu = fit(series, seen, kCpu, unwatched);
    if (!by_cpu) return std::nullopt;
    const double probes = sum_from(probe_ns_, 0) / total(kCpu);
    // Null calls show what the probes cost, but not how much they slow the code between the calls.
    const double warm = excess_ ? kKnownProbeDoubt : kWarmProbeDoubt;
    const double slowed = excess_ ? std::max(0.0, 1 - total(kInCalls) / total(kCpu)) : 1;
    by_cpu->bias = rise_if_less_by(
        std::min(kColdProbeDoubt * probes, std::hypot(warm * probes, kMostColdShare * slowed)));
    std::optional<Fit> by_ticks = fit(series, seen, kInCalls, unwatched);
    if (!by_ticks || unwatched.counters[kInCalls] == 0) return by_cpu;
    const double outside = (unwatched.ticks - unwatched.ticks_in_calls + 1) / (unwatched.ticks + 1);
    by_ticks->chance =
        std::hypot(by_ticks->chance, 2 * std::sqrt(outside / unwatched.ticks_in_calls));
    const double inner = doubted_inner_ns_ / total(kInCalls);
    by_ticks->bias = rise_if_less_by(std::hypot(kCalibrationDoubt, kWarmProbeDoubt * inner));
    return by_cpu->joined(*by_ticks);
}

// Each exit is evidence by itself, so those need no spread of windows if they account for the CPU
// time too. Opening a window preempts tasks, so switches can keep step with calls in the windows
// alone.
bool Evidence::is_plausible(const Fit& fit, const std::optional<Fit>& by_time,
                            const Unwatched& unwatched) const {
    const auto windows = std::ranges::count_if(counters_.at(fit.counter), std::identity{});
    if (std::cmp_less(windows, kFewestWindows))
        return fit.counter == kExits && 2 * unwatched.counters[kExits] * total(kCpu) >=
                                            unwatched.counters[kCpu] * total(kExits);
    return fit.counter != kSwitches || !by_time ||
           std::abs(fit.value - by_time->value) <=
               fit.value * fit.error() + 2 * by_time->value * by_time->error();
}

// The same windows choose the counter and give its bar, so the bar is one that holds for all the
// counters at once.
std::optional<Evidence::Fit> Evidence::best_fit(const Series& series, double seen,
                                                const Unwatched& unwatched) const {
    const std::optional<Fit> by_time = fit_by_time(series, seen, unwatched);
    std::optional<Fit> best = by_time;
    int choices = 1;
    for (const Counter counter : kEventCounters) {
        const std::optional<Fit> next = fit(series, seen, counter, unwatched);
        if (!next || !is_plausible(*next, by_time, unwatched)) continue;
        choices++;
        if (!best || next->error() < best->error()) best = next;
    }
    if (best) best->chance *= widening_for(choices);
    return best;
}

void Evidence::set_errors(Projection& projection, const Fit& fit) const {
    projection.counter = fit.counter;
    projection.scatter = fit.scatter;
    // The same windows will serve the next span too, so their error does not average out.
    projection.chance = borrows_ ? 0 : fit.chance;
    projection.bias = borrows_ ? fit.error() : fit.bias;
}

Projection Evidence::project(Call call, const Row& row, const Unwatched& unwatched) const {
    const auto by = [&](const Series& series, std::optional<Counter> counter) {
        return counter ? fit(series, row.seen, *counter, unwatched) : std::nullopt;
    };
    Projection result{call, row.shape};
    Tally& tally = result.tally;
    const double shape_calls = real(row.shape.sums[SUM_COUNT]);
    if (shape_calls > 0) {
        std::optional<Fit> calls = by(row.calls, own_counter(call, kReads, kWrites));
        if (!calls) calls = best_fit(row.calls, row.seen, unwatched);
        // Only the rows of tasks that found no slot have no counter at all. They go by time.
        const Fit chosen = calls.value_or(Fit{kCpu, borrows_ ? 0 : shape_calls, 1, 0, 1});
        tally.scale(chosen.value / shape_calls);
        set_errors(result, chosen);
        // A few sightings cannot tell a call that keeps to the clock from one that goes with the
        // work.
        if (row.seen < kFewCalls && !own_counter(call, kReads, kWrites))
            result.bias = std::hypot(result.bias, probe_share());
    }
    const std::optional<Fit> bytes = by(row.bytes, own_counter(call, kReadBytes, kWriteBytes));
    if (bytes && row.shape.sums[SUM_AMOUNT] > 0) set_bytes(tally, row.shape, bytes->value);
    // The time of calls that the windows cut says little about any one of them.
    if (2 * real(row.shape.cut_off) >= shape_calls) {
        if (const auto kernel = fit_by_time(row.kernel_ns, HUGE_VAL, unwatched))
            tally.sums[SUM_SPENT_NS] =
                tally.sums[SUM_INNER_NS] + scaled(1, std::max(0.0, kernel->value));
    }
    return result;
}

std::vector<Projection> Evidence::project(const Unwatched& unwatched) const {
    std::vector<Projection> projections;
    for (const auto& [call, row] : rows_) {
        if (row.shape.estimated) projections.push_back(project(call, row, unwatched));
    }
    return projections;
}

std::optional<Projection> Evidence::project_sum(std::span<const Projection> parts,
                                                const Unwatched& unwatched) const {
    double calls = 0;
    for (const Projection& part : parts) calls += real(part.tally.sums[SUM_COUNT]);
    std::optional<Fit> whole = best_fit(calls_, seen_calls_, unwatched);
    if (!whole || calls == 0) return std::nullopt;
    whole->bias = std::hypot(whole->bias, whole->value / calls - 1);
    Projection sum;
    set_errors(sum, *whole);
    return sum;
}

}  // namespace systoll
