#include "core/timeline.h"

namespace systoll {
namespace {

constexpr std::size_t kMostSteps = 160;

void merge(Timeline::Step& into, const Timeline::Step& later) {
    into.end_ns = later.end_ns;
    into.duration_ns += later.duration_ns;
    into.samples += later.samples;
    into.calls.merge(later.calls);
    for (std::size_t i = 0; i < into.gauges.size(); i++) {
        if (const Figure more = later.gauges.at(i).amount)
            into.gauges[i].amount = into.gauges[i].amount.value_or(0) + *more;
    }
}

}  // namespace

void Timeline::add(const Sample& sample, std::uint64_t end_ns, const CallFilter& filter) {
    Step step{end_ns, sample.duration_ns, 1, {}, gauges_of(sample)};
    for (const auto& [id, process] : sample.processes) {
        for (const auto& [key, tally] : process.rows) {
            if (kind_of(key) == ROW_SYSCALL && filter.picks(call_of(key))) step.calls.merge(tally);
        }
    }
    // A trace's last Sample may be a sliver, whose rates mean little.
    const bool joins =
        !steps_.empty() && (steps_.back().samples < samples_per_step_ ||
                            step.duration_ns < steps_.back().duration_ns / samples_per_step_ / 4);
    if (joins) return merge(steps_.back(), step);
    if (steps_.size() == kMostSteps) {
        for (std::size_t i = 0; i < kMostSteps / 2; i++) {
            Step pair = steps_[2 * i];
            merge(pair, steps_[2 * i + 1]);
            steps_[i] = pair;
        }
        steps_.resize(kMostSteps / 2);
        samples_per_step_ *= 2;
    }
    steps_.push_back(step);
}

}  // namespace systoll
