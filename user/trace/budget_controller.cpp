#include "trace/budget_controller.h"

#include <poll.h>

#include <algorithm>
#include <numeric>

#include "core/uses.h"

namespace systoll {
namespace {

constexpr std::size_t kUsesKeptOfAWindow = 1024;
// The accounts of dead processes are kept until then.
constexpr std::uint64_t kLongestSpan = 30 * kSecond;
constexpr std::size_t kMostExits = 2000;
constexpr double kShortestCensusGapNs = 10 * kMillisecond;
// Shares of the budget: for extra censuses, and under which a group may stay attached again.
constexpr double kCensusShare = 0.5;
constexpr double kCheapShare = 0.15;
constexpr std::uint64_t kCheapFor = 3 * kSecond;
// Of the budget, the most that attaching any one group but the syscalls' may take.
constexpr double kAttachShare = 0.1;
// Lead-ins are worth their cost for a while after the probes took this much of a task's CPU time.
constexpr double kHeavyDrag = 0.05;
constexpr std::uint64_t kLeadInsFor = 3 * kSecond;

bool drags_heavily(const Sample& seen) {
    for (const auto& [id, process] : seen.processes) {
        for (const auto& [tid, thread] : process.threads) {
            const Drag drag = drag_on(thread, seen);
            if (drag.probe_ns > kHeavyDrag * drag.cpu_ns && drag.probe_ns > real(20 * kMicrosecond))
                return true;
        }
    }
    return false;
}

std::vector<ProbeSet> probe_sets_of(const BudgetController::Parts& parts) {
    std::vector<ProbeSet> sets = parts.subjects.probe_sets();
    std::ranges::copy(parts.probes.probe_sets(), std::back_inserter(sets));
    return sets;
}

}  // namespace

BudgetController::BudgetController(const Parts& parts, double budget_pct, bool by_thread)
    : parts_(parts),
      budget_(budget_pct / 100),
      switch_(probe_sets_of(parts), parts.probes, parts.windows, parts.calibrator, budget_),
      pacer_(budget_, now_ns()),
      by_thread_(by_thread),
      reported_at_ns_(now_ns()),
      spending_(parts.windows.spending()),
      spending_at_ns_(now_ns()) {}

std::uint64_t BudgetController::due_ns() const {
    return is_exact() ? kNever : std::min(next_window_ns_, next_census_ns_);
}

void BudgetController::act() {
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

void BudgetController::take_news() {
    // Counting stops at once, but the news comes only after the detaching, which can be slow.
    for (pollfd news{switch_.fd(), POLLIN, 0};
         poll(&news, 1, 0) > 0 || (attached_ & ~parts_.windows.counting()) != 0;)
        note_drop(switch_.receive());
}

// Whatever was counted until then is exact, and must be read before any window adds to it.
void BudgetController::note_drop(const WindowSwitch::Report& report) {
    Sample& into = destination();
    if (is_exact()) {
        parts_.probes.take_census_of_waits();
        parts_.harvester.note_in_flight(into, true);
        into.end_flights();
        parts_.harvester.begin_sleep_sampling();
        span_start_ns_ = report.time_ns;
        const std::uint64_t lately_ns = now_ns() - spending_at_ns_;
        pacer_.start(now_ns(), read_spending(true).busiest_ns / real(lately_ns));
        next_window_ns_ = next_census_ns_ = now_ns();
        next_window_ns_ += pacer_.draw_gap_ns();
        parts_.harvester.harvest_exact_stretch(into);
        parts_.harvester.note_shown(into);
        if (parts_.calibrator.current().tick_share == 0) parts_.calibrator.measure_tick_share();
        windows_.clear();
        remember(
            Window::from_exact(into, report.time_ns - std::min(report.time_ns, reported_at_ns_)));
        earlier_windows_ = 1;
        witnessed_windows_ = 0;
    } else {
        parts_.harvester.harvest(into);
    }
    into.add_subjects(parts_.subjects.harvest());
    for (const auto& [group, key, text] : kGroups) {
        if ((attached_ & ~report.attached & bit(group)) != 0)
            gaps_.at(group) = {report.time_ns, report.time_ns, report.time_ns, 0};
    }
    attached_ = report.attached;
}

void BudgetController::stay_attached() {
    // Nothing that is counted from now on may be scaled.
    parts_.probes.take_census();
    parts_.harvester.sample_sleepers(span_, sleeps_, true);
    estimate_span(now_ns());
    const WindowSwitch::Report report =
        switch_.command({.attached = attached_, .generation = parts_.probes.next_generation()});
    if (!report.obeyed) return note_drop(report);
    for (const auto& [group, key, text] : kGroups) {
        if ((attached_ & bit(group)) == 0)
            coverage_.groups.at(group).detached_ns +=
                report.time_ns - gaps_.at(group).reported_until_ns;
    }
    attached_ = kAllGroups;
}

void BudgetController::trace_window() {
    const std::uint64_t gap_ns = now_ns() - spending_at_ns_;
    // Beyond their share, groups are about to be detached.
    const Spent between = read_spending(false);
    const double steady_share =
        std::min(between.steady_ns / real(gap_ns),
                 between.group_ns[GROUP_STANDING] / real(gap_ns) + kSteadyShare * budget_);
    const bool leads_in = now_ns() < leads_in_until_ns_;
    const Groups opened = due_groups();
    const std::uint64_t switch_ns = switch_.cpu_ns();
    // The pacer plans for one stretch at the full cost.
    const Calibration& costs = parts_.calibrator.current();
    const double lead_in_cost = !leads_in ? 0 : costs.counting_ns / std::max(1.0, costs.probe_ns);
    const WindowSwitch::Report report =
        switch_.command({attached_, opened, cheap_groups(), parts_.probes.next_generation(),
                         scaled(pacer_.length_ns(), 1 / (1 + lead_in_cost)), pacer_.allowance_ns(),
                         busy_cpu_, leads_in});
    if (!report.obeyed) return note_drop(report);
    const std::uint64_t attach_ns = switch_.cpu_ns() - switch_ns;
    coverage_.busiest_cpu_ns += attach_ns;

    const std::uint64_t own_ns = now_ns(CLOCK_THREAD_CPUTIME_ID);
    const Spent spent = read_spending(true);
    for (const auto& [group, key, text] : kGroups) {
        if (spent.group_ns.at(group) > kCheapShare * budget_ * real(report.length_ns))
            gaps_.at(group).cheap_since_ns = report.time_ns;
        if ((opened & bit(group)) != 0) gaps_.at(group).attach_ns = report.attach_ns.at(group);
    }
    take_window(report, opened);
    attached_ = report.attached;
    parts_.calibrator.adopt(report.calibration);
    pacer_.note({report.time_ns, report.length_ns + scaled(report.lead_in_ns, lead_in_cost),
                 static_cast<std::uint64_t>(spent.busiest_ns), attach_ns,
                 now_ns(CLOCK_THREAD_CPUTIME_ID) - own_ns, steady_share});
    next_window_ns_ = report.time_ns + pacer_.draw_gap_ns();
    if (now_ns() > span_start_ns_ + kLongestSpan ||
        parts_.harvester.exits() > exits_before_ + kMostExits) {
        parts_.probes.take_census();
        estimate_span(now_ns());
    }
}

void BudgetController::take_window(const WindowSwitch::Report& report, Groups opened) {
    Window window;
    Sample& seen = window.seen;
    seen.duration_ns = std::max<std::uint64_t>(1, report.length_ns);
    seen.coverage.budget_pct = 100 * budget_;
    window.lead_in.duration_ns = report.lead_in_ns;
    seen.coverage.windows = 1;
    for (const auto& [group, key, text] : kGroups) {
        if ((opened & bit(group)) == 0) continue;
        Gap& gap = gaps_.at(group);
        const std::uint64_t stands_for_ns = report.time_ns - gap.unseen_since_ns;
        seen.coverage.groups.at(group).detached_ns =
            std::max(stands_for_ns, report.length_ns + 1) - report.length_ns;
        const std::uint64_t unreported_ns = report.time_ns - gap.reported_until_ns;
        coverage_.groups.at(group).detached_ns +=
            unreported_ns - std::min(unreported_ns, report.length_ns);
        gap.unseen_since_ns = gap.reported_until_ns = report.time_ns;
    }
    parts_.harvester.harvest_window(window, parts_.probes.generation());
    window.recalibrate(parts_.calibrator.current(), report.calibration);
    if ((opened & (bit(GROUP_CACHE) | bit(GROUP_STALLS))) != 0)
        seen.add_subjects(parts_.subjects.harvest());
    remember(std::move(window));
}

void BudgetController::remember(Window window) {
    window.seen.calibration.tick_share = parts_.calibrator.current().tick_share;
    if (drags_heavily(window.seen)) leads_in_until_ns_ = now_ns() + kLeadInsFor;
    bound_uses(window.seen, kUsesKeptOfAWindow);
    windows_.push_back(std::move(window));
}

void BudgetController::show_witness() {
    for (const Window& window : std::span(windows_).subspan(witnessed_windows_)) {
        parts_.witness(window.lead_in);
        parts_.witness(window.seen);
    }
    parts_.witness(span_);
}

void BudgetController::sample_sleepers() {
    const std::uint64_t own_ns = now_ns(CLOCK_THREAD_CPUTIME_ID);
    parts_.probes.take_census();
    parts_.harvester.sample_sleepers(span_, sleeps_, false);
    const double cost_ns = real(now_ns(CLOCK_THREAD_CPUTIME_ID) - own_ns);
    next_census_ns_ = now_ns() + pacer_.jitter(std::max(kShortestCensusGapNs,
                                                        cost_ns / (kCensusShare * budget_)));
}

void BudgetController::estimate_span(std::uint64_t time_ns) {
    parts_.harvester.sample_sleepers(span_, sleeps_, false);
    parts_.harvester.harvest(span_);
    exits_before_ = parts_.harvester.exits();
    Sightings sightings{windows_, earlier_windows_};
    for (const auto& [group, key, text] : kGroups) {
        if (stopped_ && (attached_ & bit(group)) == 0)
            sightings.last_gap_ns.at(group) =
                real(time_ns - std::min(time_ns, gaps_.at(group).unseen_since_ns));
    }
    span_.calibration = parts_.calibrator.current();
    span_.coverage.budget_pct = 100 * budget_;
    if (parts_.witness) show_witness();
    estimate_events(span_, sightings, by_thread_);
    estimate_calls(span_, sightings, by_thread_);
    sleeps_.move_to(span_);
    if (parts_.probes.wanted().objects != 0) estimate_uses(span_, sightings);
    parts_.pending.extend(std::exchange(span_, {}));
    parts_.harvester.note_shown(parts_.pending);
    thin_earlier(windows_);
    witnessed_windows_ = earlier_windows_ = windows_.size();
    coverage_.carried_ns += reported_at_ns_ - std::min(reported_at_ns_, span_start_ns_);
    span_start_ns_ = time_ns;
}

void BudgetController::close_interval(std::uint64_t time_ns) {
    // A span with no window waits for one, or its calls would be lost.
    if (!is_exact() && (windows_.size() > earlier_windows_ || stopped_)) estimate_span(time_ns);
    reported_at_ns_ = time_ns;
    parts_.pending.coverage.carried_ns = std::exchange(coverage_.carried_ns, 0);
    read_spending(false);
    Coverage& coverage = parts_.pending.coverage;
    for (const auto& [group, key, text] : kGroups) {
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

void BudgetController::stop() {
    take_news();
    parts_.windows.close(kAllGroups);
    stopped_ = true;
}

BudgetController::Spent BudgetController::read_spending(bool pick_cpu) {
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
        double steady_ns = grown[GROUP_STANDING];
        for (const GroupName& each : kGroups)
            steady_ns += (attached_ & bit(each.group)) != 0 ? grown.at(each.group) : 0;
        spent.steady_ns = std::max(spent.steady_ns, steady_ns);
    }
    coverage_.busiest_cpu_ns += static_cast<std::uint64_t>(spent.busiest_ns);
    if (pick_cpu && spent.busiest_ns > 0) busy_cpu_ = pacer_.pick(totals);
    return spent;
}

// A group with many tracepoints costs more to attach than a whole window does, so it joins only
// some.
Groups BudgetController::due_groups() const {
    Groups due = bit(GROUP_SYSCALLS) | bit(GROUP_EXITS);
    for (const auto& [group, key, text] : kGroups) {
        const Gap& gap = gaps_.at(group);
        if (real(now_ns() - gap.unseen_since_ns) * kAttachShare * budget_ >= real(gap.attach_ns))
            due |= bit(group);
    }
    return due & ~attached_;
}

Groups BudgetController::cheap_groups() const {
    Groups cheap = 0;
    for (const auto& [group, key, text] : kGroups) {
        if (group != GROUP_SYSCALLS && now_ns() > gaps_.at(group).cheap_since_ns + kCheapFor)
            cheap |= bit(group);
    }
    return cheap;
}

}  // namespace systoll
