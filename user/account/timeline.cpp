#include "account/timeline.h"

#include "account/account.h"
#include "core/subject.h"

namespace systoll {
namespace {

constexpr std::size_t kMostSteps = 160;

void merge(Timeline::Step& into, const Timeline::Step& later) {
    into.end_ns = later.end_ns;
    into.duration_ns += later.duration_ns;
    into.samples += later.samples;
    into.calls.merge(later.calls);
    into.cpu_ns += later.cpu_ns;
    into.in_calls_ns += later.in_calls_ns;
    into.account += later.account;
    for (const auto& [program, times] : later.requests) into.requests[program].merge(times);
    for (std::size_t i = 0; i < into.gauges.size(); i++) {
        if (const Figure more = later.gauges.at(i).amount)
            into.gauges[i].amount = into.gauges[i].amount.value_or(0) + *more;
    }
}

}  // namespace

Timeline::Timeline(UnixRange range) : step_ns_((range.to_ns - range.from_ns) / kMostSteps + 1) {}

bool Timeline::joins_last(const Step& step) const {
    if (steps_.empty()) return false;
    const Step& last = steps_.back();
    if (is_by_clock()) {
        const double gap_ns = real(step.end_ns) - real(step.duration_ns) - real(last.end_ns);
        return last.duration_ns < step_ns_ && std::abs(gap_ns) < real(step_ns_) / 2;
    }
    // A trace's last Sample may be a sliver, whose rates mean little.
    return last.samples < samples_per_step_ ||
           step.duration_ns < last.duration_ns / samples_per_step_ / 4;
}

void Timeline::add(const Sample& sample, std::uint64_t end_ns, const CallFilter& filter) {
    Step step{end_ns, sample.duration_ns, 1, {}, gauges_of(sample)};
    for (const auto& [id, process] : sample.processes) {
        step.cpu_ns += std::max(0.0, real(process.usage[USAGE_CPU_NS]) - probe_ns_of(process));
        step.account += Account(process).sums();
        for (const auto& [key, tally] : process.rows) {
            if (kind_of(key) == ROW_SYSCALL && filter.picks(call_of(key))) step.calls.merge(tally);
        }
    }
    for (const Subject* subject : subjects()) subject->add_latencies(sample, step.requests);
    Costs costs;
    costs.tally = step.calls;
    step.in_calls_ns = costs.cpu_cost_ns();
    if (joins_last(step)) return merge(steps_.back(), step);
    if (steps_.size() == kMostSteps && !is_by_clock()) {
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
