#include "budget/evidence.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "budget/ratio.h"

namespace systoll {
namespace {

// The accuracy that the `truth` benchmark asks of a calibrated cost.
constexpr double kCalibrationDoubt = 0.1;
// The same probe can cost one process a third more than another: even one loop may hold at 123 ns
// for a while, and then at 160. Both doses share that, so their difference does not show it.
constexpr double kProbeDoubt = 1.0 / 3;
constexpr std::array kAnyCounter{kReads, kWrites, kSleeps, kSwitches,
                                 kExits, kCalls,  kCpu,    kInCalls};
constexpr std::array kTimeCounters{kCpu, kInCalls};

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

void add_load(ProbeLoad& load, const Sighting& sighting) {
    load.calls += sighting.weight * sighting.counters[kCalls];
    load.cpu_ns += sighting.weight * sighting.drag.cpu_ns;
    load.probe_ns += sighting.weight * sighting.drag.probe_ns;
    load.seen += sighting.counters[kCalls];
}

double own_cpu_ns(const ProbeLoad& load, const Crowding& crowding) {
    return std::max(load.cpu_ns / 2, load.cpu_ns - crowding.share * load.probe_ns);
}

void set_bytes(Tally& tally, const Tally& shape, double bytes) {
    const double factor = bytes / real(shape.sums[SUM_AMOUNT]);
    for (const row_sum sum : {SUM_AMOUNT, SUM_BUFFERED_BYTES, SUM_WRITTEN_BYTES})
        tally.sums[sum] = scaled(shape.sums[sum], factor);
}

}  // namespace

Sighting::Sighting(const Window& in, const Sample& stretch, std::size_t index, const Activity& seen)
    : window(index),
      thread(&seen),
      is_lead_in(&stretch == &in.lead_in),
      drag(drag_on(seen, stretch)),
      weight(std::max(1.0, in.weight(GROUP_SYSCALLS)) * drag.slowdown) {
    counters[kCpu] = drag.cpu_ns;
    const double tick_share = stretch.calibration.tick_share;
    for (const auto& [key, tally] : seen.rows) {
        if (kind_of(key) != ROW_SYSCALL) continue;
        counters[kCalls] += real(tally.sums[SUM_COUNT]);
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
    lead_ins_.resize(windows.size());
    windows_.resize(windows.size());
    for (const Sighting* sighting : sightings) {
        const std::size_t place = place_of(sighting->window);
        add_load((sighting->is_lead_in ? lead_ins_ : windows_)[place], *sighting);
        if (!sighting->is_lead_in) add(*sighting, place);
    }
    crowding_ = crowding_of(lead_ins_, windows_);
    crowding_.error = std::hypot(crowding_.error, kProbeDoubt);
    std::ranges::transform(windows_, counters_[kCpu].begin(),
                           [&](const ProbeLoad& load) { return own_cpu_ns(load, crowding_); });
}

void Evidence::add(const Sighting& sighting, std::size_t place) {
    const double weight = sighting.weight;
    for (std::size_t counter = 0; counter < kCounters; counter++) {
        counters_[counter][place] += weight * sighting.counters[counter];
        seen_[counter] += sighting.counters[counter];
    }
    probe_ns_ += weight * sighting.drag.probe_ns;
    for (const auto& [key, tally] : sighting.thread->rows) {
        if (kind_of(key) != ROW_SYSCALL) continue;
        Row& row = rows_[call_of(key)];
        for (Series* series : {&row.calls, &row.bytes, &row.kernel_ns})
            series->resize(counters_[kCpu].size());
        row.calls[place] += weight * real(tally.sums[SUM_COUNT]);
        row.bytes[place] += weight * real(tally.sums[SUM_AMOUNT]);
        row.kernel_ns[place] += weight * kernel_ns_of(tally);
        row.seen += real(tally.sums[SUM_COUNT]);
        timed_floor_ns_ += weight * real(tally.sums[SUM_INNER_NS]);
        if (place < first_used_) continue;
        Tally weighted = tally;
        if ((call_traits(call_of(key)) & TRAIT_NO_RETURN) == 0)
            weighted.cut_off = weighted.sums[SUM_UNTIMED];
        weighted.sums[SUM_PROBE_NS] = 0;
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
    // Both rest on the same windows and the same calibration, so they err together.
    return {counter, ours * value + theirs * other.value, ours * chance + theirs * other.chance,
            ours * bias + theirs * other.bias, scatter};
}

// The ratio itself, with no bias.
Evidence::Fit Evidence::fit(const Series& series, const Series& scales, double seen) const {
    const double used = sum_from(scales, first_used_);
    const Ratio ratio = ratio_of(series, scales);
    // However well the windows agree, a few events say little: one more or less was luck.
    const double chance = std::max(ratio.error * std::sqrt(sum_from(scales, 0) / used),
                                   std::min(2 / std::sqrt(seen), 4 / seen));
    return {kCpu, sum_from(series, first_used_) / used, chance, 0, ratio.scatter};
}

std::optional<Evidence::Fit> Evidence::fit_all_calls(const Unwatched& unwatched) const {
    Series calls;
    Series cpu_ns;
    double probe_ns = 0;
    double seen = 0;
    for (const ProbeLoad& load : lead_ins_) {
        calls.push_back(load.calls);
        cpu_ns.push_back(own_cpu_ns(load, crowding_));
        probe_ns += load.probe_ns;
        seen += load.seen;
    }
    if (sum_from(cpu_ns, first_used_) <= 0 || sum_from(calls, first_used_) <= 0)
        return std::nullopt;
    Fit all = fit(calls, cpu_ns, seen);
    all.value *= unwatched.counters[kCpu];
    all.bias = crowding_.error * probe_ns / sum_from(cpu_ns, 0);
    return all;
}

std::optional<Evidence::Fit> Evidence::fit(const Series& series, double seen, Counter counter,
                                           const Unwatched& unwatched) const {
    if (sum_from(counters_.at(counter), first_used_) <= 0 ||
        (counter == kInCalls && unwatched.ticks_in_calls == 0))
        return std::nullopt;
    const double all = total(counter);
    Fit fit = this->fit(series, counters_.at(counter), std::min(seen, seen_.at(counter)));
    fit.counter = counter;
    // A slowed program may batch its work differently, unless its calls come in a fixed order.
    // What a process does in its whole life does not depend on its pace.
    if (counter != kExits) fit.bias = std::min(fit.scatter, probe_ns_ / (probe_ns_ + total(kCpu)));
    if (counter == kCalls) {
        const std::optional<Fit> calls = fit_all_calls(unwatched);
        if (!calls) return std::nullopt;
        return Fit{kCalls, fit.value * calls->value, std::hypot(fit.chance, calls->chance),
                   calls->bias, std::hypot(fit.scatter, calls->scatter)};
    }
    fit.value *= unwatched.counters.at(counter);
    if (counter == kCpu) {
        fit.bias = crowding_.error * probe_ns_ / all;
    } else if (counter == kInCalls) {
        const double outside =
            (unwatched.ticks - unwatched.ticks_in_calls + 1) / (unwatched.ticks + 1);
        fit.chance = std::hypot(fit.chance, 2 * std::sqrt(outside / unwatched.ticks_in_calls));
        // What the probes cost beyond their calibration may have passed for time in the calls.
        fit.bias = std::hypot(kCalibrationDoubt * std::hypot(1, timed_floor_ns_ / all),
                              std::max(0.0, crowding_.share) * probe_ns_ / all);
    }
    return fit;
}

std::optional<Evidence::Fit> Evidence::best_fit(const Series& series, double seen,
                                                std::span<const Counter> candidates,
                                                const Unwatched& unwatched) const {
    std::optional<Fit> best;
    for (const Counter counter : candidates) {
        const std::optional<Fit> next = fit(series, seen, counter, unwatched);
        if (next && (!best || next->error() < best->error())) best = next;
    }
    if (!best || (best->counter != kCpu && best->counter != kCalls)) return best;
    // That rests on the probes' whole cost, and the ticks only on the part within the calls.
    const std::optional<Fit> by_ticks = fit(series, seen, kInCalls, unwatched);
    return by_ticks ? best->joined(*by_ticks) : best;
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
        if (!calls) calls = best_fit(row.calls, row.seen, kAnyCounter, unwatched);
        // Only the rows of tasks that found no slot have no counter at all. They go by time.
        const Fit chosen = calls.value_or(Fit{kCpu, borrows_ ? 0 : shape_calls, 1, 0, 1});
        tally.scale(chosen.value / shape_calls);
        set_errors(result, chosen);
        // A few sightings cannot tell a call that keeps to the clock from one that goes with the
        // work.
        if (row.seen < kFewCalls && !own_counter(call, kReads, kWrites))
            result.bias =
                std::hypot(result.bias, probe_ns_ / std::max(1.0, probe_ns_ + total(kCpu)));
    }
    const std::optional<Fit> bytes = by(row.bytes, own_counter(call, kReadBytes, kWriteBytes));
    if (bytes && row.shape.sums[SUM_AMOUNT] > 0) set_bytes(tally, row.shape, bytes->value);
    // The time of calls that the windows cut says little about any one of them.
    if (2 * real(row.shape.cut_off) >= shape_calls) {
        if (const auto kernel = best_fit(row.kernel_ns, HUGE_VAL, kTimeCounters, unwatched))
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
    std::optional<Fit> whole = best_fit(counters_[kCalls], seen_[kCalls], kAnyCounter, unwatched);
    if (!whole || calls == 0) return std::nullopt;
    whole->bias = std::hypot(whole->bias, whole->value / calls - 1);
    Projection sum;
    set_errors(sum, *whole);
    return sum;
}

}  // namespace systoll
