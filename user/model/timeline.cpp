#include "model/timeline.h"

namespace systoll {
namespace {

constexpr std::size_t kMostSteps = 160;

void merge(Timeline::Step& into, const Timeline::Step& later) {
    into.end_ns = later.end_ns;
    into.duration_ns += later.duration_ns;
    into.samples += later.samples;
    into.calls.merge(later.calls);
    into.kswapd_cpu_ns += later.kswapd_cpu_ns;
    into.host_pages += later.host_pages;
}

}  // namespace

void Timeline::add(const Sample& sample, std::uint64_t end_ns, const CallFilter& filter) {
    Step step{
        end_ns, sample.duration_ns, 1, {}, 0, sample.cache ? sample.cache->host : PageCounts()};
    for (const auto& [id, process] : sample.processes) {
        for (const auto& [key, tally] : process.rows) {
            if (kind_of(key) == ROW_SYSCALL && filter.picks(call_of(key))) step.calls.merge(tally);
        }
    }
    if (sample.reclaim) {
        for (const KswapdSample& node : sample.reclaim->nodes) step.kswapd_cpu_ns += node.cpu_ns;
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
