#include "collect/governor.h"

#include <poll.h>

#include <algorithm>
#include <numeric>

namespace systoll {
namespace {

constexpr std::array kGroups{GROUP_SYSCALLS, GROUP_CACHE, GROUP_TRAPS};
// The accounts of dead processes are kept until then.
constexpr std::uint64_t kLongestSpan = 30 * kSecond;
constexpr std::size_t kMostExits = 2000;
constexpr double kShortestCensusGapNs = 10 * kMillisecond;
// Shares of the budget: for extra censuses, and under which a group may stay attached again.
constexpr double kCensusShare = 0.5;
constexpr double kCheapShare = 0.15;
constexpr std::uint64_t kCheapFor = 3 * kSecond;

}  // namespace

Governor::Governor(const Parts& parts, double budget_pct, bool by_thread)
    : parts_(parts),
      budget_(budget_pct / 100),
      warden_(parts.probes, parts.subjects, parts.windows, parts.calibrator, budget_),
      pacer_(budget_, now_ns()),
      estimator_(by_thread),
      spending_(parts.windows.spending()),
      spending_at_ns_(now_ns()) {}

std::uint64_t Governor::due_ns() const {
    return is_exact() ? kNever : std::min(next_window_ns_, next_census_ns_);
}

void Governor::act() {
    take_news();
    if (now_ns() < due_ns()) return;
    if (now_ns() < next_window_ns_) {
        sample_sleepers();
    } else if (pacer_.can_stay_attached()) {
        stay_attached();
    } else {
        trace_window();
    }
}

void Governor::take_news() {
    for (pollfd news{warden_.fd(), POLLIN, 0}; poll(&news, 1, 0) > 0;) note_drop(warden_.receive());
}

// Whatever was counted until then is exact, and must be read before any window adds to it.
void Governor::note_drop(const Warden::Report& report) {
    Sample& into = destination();
    if (is_exact()) {
        parts_.probes.take_census_of_waits();
        parts_.harvester.note_in_flight(into, true);
        into.end_flights();
        parts_.harvester.begin_sleep_sampling();
        span_start_ns_ = report.time_ns;
        unclocked_ns_ = now_ns() - report.time_ns;
        read_spending(true);
        pacer_.start(now_ns());
        next_window_ns_ = next_census_ns_ = now_ns();
        next_window_ns_ += pacer_.draw_gap_ns();
    }
    parts_.harvester.harvest(into);
    into.add_subjects(parts_.subjects.harvest(parts_.probes.counters()));
    for (const probe_group group : kGroups) {
        if ((attached_ & ~report.attached & bit(group)) != 0)
            gaps_.at(group) = {report.time_ns, report.time_ns, report.time_ns};
    }
    attached_ = report.attached;
}

void Governor::stay_attached() {
    // Nothing that is counted from now on may be scaled.
    parts_.probes.take_census();
    parts_.harvester.sample_sleepers(estimator_, true);
    settle_estimates(now_ns());
    const Warden::Report report =
        warden_.command({.attached = attached_, .generation = parts_.probes.next_generation()});
    if (!report.obeyed) return note_drop(report);
    for (const probe_group group : kGroups) {
        if ((attached_ & bit(group)) == 0)
            coverage_.groups.at(group).detached_ns +=
                report.time_ns - gaps_.at(group).reported_until_ns;
    }
    attached_ = kAllGroups;
}

void Governor::trace_window() {
    const std::uint64_t gap_ns = now_ns() - spending_at_ns_;
    const double steady_share = read_spending(false).steady_ns / real(gap_ns);
    const std::uint64_t warden_ns = warden_.cpu_ns();
    const Warden::Report report =
        warden_.command({attached_, cheap_groups(), parts_.probes.next_generation(),
                         pacer_.length_ns(), pacer_.allowance_ns(), busy_cpu_});
    if (!report.obeyed) return note_drop(report);
    const std::uint64_t attach_ns = warden_.cpu_ns() - warden_ns;
    coverage_.busiest_cpu_ns += attach_ns;

    const std::uint64_t own_ns = now_ns(CLOCK_THREAD_CPUTIME_ID);
    const Spent spent = read_spending(true);
    for (const probe_group group : kGroups) {
        if (spent.group_ns.at(group) > kCheapShare * budget_ * real(report.length_ns))
            gaps_.at(group).cheap_since_ns = report.time_ns;
    }
    estimate(report);
    attached_ = report.attached;
    parts_.calibrator.adopt(report.calibration);
    pacer_.note({report.time_ns, report.length_ns, static_cast<std::uint64_t>(spent.busiest_ns),
                 attach_ns, now_ns(CLOCK_THREAD_CPUTIME_ID) - own_ns, steady_share});
    next_window_ns_ = report.time_ns + pacer_.draw_gap_ns();
    if (now_ns() > span_start_ns_ + kLongestSpan ||
        parts_.harvester.exits() > exits_before_ + kMostExits) {
        parts_.probes.take_census();
        settle_estimates(now_ns());
    }
}

void Governor::estimate(const Warden::Report& report) {
    Window window{real(report.length_ns), {}, parts_.calibrator.current(), report.calibration};
    for (const probe_group group : kGroups) {
        if ((attached_ & bit(group)) != 0) continue;
        Gap& gap = gaps_.at(group);
        window.stands_for_ns.at(group) =
            std::max(window.length_ns, real(report.time_ns - gap.unseen_since_ns));
        const std::uint64_t unreported_ns = report.time_ns - gap.reported_until_ns;
        coverage_.groups.at(group).detached_ns +=
            unreported_ns - std::min(unreported_ns, report.length_ns);
        gap.unseen_since_ns = gap.reported_until_ns = report.time_ns;
        gap.follows_window = true;
    }
    estimator_.open_window(window);
    parts_.harvester.harvest_window(estimator_);
    const bool cache_is_sampled = (attached_ & bit(GROUP_CACHE)) == 0;
    estimator_.close_window(cache_is_sampled ? parts_.subjects.harvest(parts_.probes.counters())
                                             : Sample{});
}

void Governor::sample_sleepers() {
    const std::uint64_t own_ns = now_ns(CLOCK_THREAD_CPUTIME_ID);
    parts_.probes.take_census();
    parts_.harvester.sample_sleepers(estimator_, false);
    const double cost_ns = real(now_ns(CLOCK_THREAD_CPUTIME_ID) - own_ns);
    next_census_ns_ = now_ns() + pacer_.jitter(std::max(kShortestCensusGapNs,
                                                        cost_ns / (kCensusShare * budget_)));
}

void Governor::settle_estimates(std::uint64_t time_ns) {
    parts_.harvester.sample_sleepers(estimator_, false);
    parts_.harvester.harvest(estimator_.span());
    exits_before_ = parts_.harvester.exits();
    for (const probe_group group : {GROUP_CACHE, GROUP_TRAPS}) {
        const Gap& gap = gaps_.at(group);
        if (stopped_ && (attached_ & bit(group)) == 0 && gap.follows_window)
            estimator_.cover_last_gap(group,
                                      real(time_ns - std::min(time_ns, gap.unseen_since_ns)));
    }
    parts_.pending.extend(
        estimator_.settle(real(time_ns - std::min(time_ns, span_start_ns_)), real(unclocked_ns_)));
    coverage_.carried_ns += settled_at_ns_ - std::min(settled_at_ns_, span_start_ns_);
    span_start_ns_ = time_ns;
    unclocked_ns_ = 0;
}

void Governor::settle(std::uint64_t time_ns) {
    // A span with no window waits for one, or its calls would be lost.
    if (!is_exact() && (estimator_.has_window() || stopped_)) settle_estimates(time_ns);
    settled_at_ns_ = time_ns;
    parts_.pending.coverage.carried_ns = std::exchange(coverage_.carried_ns, 0);
    read_spending(false);
    Coverage& coverage = parts_.pending.coverage;
    for (const probe_group group : kGroups) {
        coverage.groups.at(group).detached_ns =
            std::exchange(coverage_.groups.at(group).detached_ns, 0);
        if ((attached_ & bit(group)) != 0) continue;
        std::uint64_t& until_ns = gaps_.at(group).reported_until_ns;
        coverage.groups.at(group).detached_ns += time_ns - std::min(time_ns, until_ns);
        until_ns = std::max(until_ns, time_ns);
    }
    coverage.busiest_cpu_ns = std::exchange(coverage_.busiest_cpu_ns, 0);
    coverage.budget_pct = 100 * budget_;
}

void Governor::stop() {
    take_news();
    parts_.windows.close(kAllGroups);
    stopped_ = true;
}

Governor::Spent Governor::read_spending(bool pick_cpu) {
    const std::vector<cpu_budget> before = std::exchange(spending_, parts_.windows.spending());
    spending_at_ns_ = now_ns();
    Spent spent;
    std::vector<double> totals;
    for (std::size_t cpu = 0; cpu < before.size(); cpu++) {
        std::array<double, PROBE_GROUPS> grown{};
        for (std::size_t group = 0; group < PROBE_GROUPS; group++) {
            grown[group] = real(spending_[cpu].spent_ns[group] - before[cpu].spent_ns[group]);
            spent.group_ns[group] = std::max(spent.group_ns[group], grown[group]);
        }
        totals.push_back(std::accumulate(grown.begin(), grown.end(), 0.0));
        spent.busiest_ns = std::max(spent.busiest_ns, totals.back());
        spent.steady_ns = std::max(spent.steady_ns, totals.back() - grown[GROUP_SYSCALLS]);
    }
    coverage_.busiest_cpu_ns += static_cast<std::uint64_t>(spent.busiest_ns);
    if (pick_cpu && spent.busiest_ns > 0) busy_cpu_ = pacer_.pick(totals);
    return spent;
}

Groups Governor::cheap_groups() const {
    Groups cheap = 0;
    for (const probe_group group : {GROUP_CACHE, GROUP_TRAPS}) {
        if (now_ns() > gaps_.at(group).cheap_since_ns + kCheapFor) cheap |= bit(group);
    }
    return cheap;
}

}  // namespace systoll
