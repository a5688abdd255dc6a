#include "trace/budget_controller.h"

#include <poll.h>

#include <algorithm>
#include <numeric>
#include <ranges>

#include "core/uses.h"

namespace systoll {
namespace {

constexpr std::size_t kUsesKeptOfAWindow = 1024;
// The accounts of dead processes are kept until then.
constexpr std::uint64_t kLongestSpan = 30 * kSecond;
constexpr std::size_t kMostExits = 2000;
// For censuses in place of the probe on switches. Those at random times may take this share of the
// budget, and so may those that the tick asks for.
constexpr double kCensusShare = 0.35;
constexpr double kShortestCensusGapNs = 10 * kMillisecond;
constexpr std::uint64_t kCensusBurstNs = kSecond;
// The tick's request cannot wake a thread that is waiting for the window switch.
constexpr std::uint64_t kRequestPollNs = 2 * kMillisecond;
// A group is attached again if, for this long, it has fitted in that much of the steady share.
constexpr std::uint64_t kCheapFor = 3 * kSecond;
constexpr double kCheapShare = 0.7;
// Of the budget, the most that attaching any one group but the syscalls' may take.
constexpr double kAttachShare = 0.1;

std::vector<ProbeSet> probe_sets_of(const BudgetController::Parts& parts) {
    std::vector<ProbeSet> sets = parts.subjects.probe_sets();
    std::ranges::copy(parts.probes.probe_sets(), std::back_inserter(sets));
    sets.push_back(parts.windows.connection_probes());
    return sets;
}

}  // namespace

BudgetController::BudgetController(const Parts& parts, double budget_pct, bool by_thread)
    : parts_(parts),
      budget_(budget_pct / 100),
      switch_(probe_sets_of(parts), parts.windows, parts.calibrator, budget_),
      pacer_(budget_, now_ns()),
      by_thread_(by_thread),
      reported_at_ns_(now_ns()),
      spending_(parts.windows.spending()),
      spending_at_ns_(now_ns()),
      booked_switch_ns_(switch_.cpu_ns()) {}

std::uint64_t BudgetController::due_ns() const {
    if (is_exact()) return kNever;
    return follows_switches() ? next_window_ns_ : std::min(next_window_ns_, next_census_ns_);
}

bool BudgetController::follows_switches() const {
    return (attached_ & bit(GROUP_SWITCHES)) != 0 &&
           parts_.probes.tables().ctl->budget.has_switch_probes != 0;
}

void BudgetController::act() {
    take_news();
    if (is_exact()) return;
    follow_sleeps();
    if (now_ns() < next_window_ns_) return;
    if (pacer_.can_stay_attached()) {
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
void BudgetController::start_estimating(const WindowSwitch::Report& report) {
    Sample& into = parts_.pending;
    const auto take_waits_so_far = [&] {
        parts_.harvester.note_in_flight(into);
        into.end_flights();
    };
    take_waits_so_far();  // that a census may just have booked, to close an interval
    parts_.probes.take_census_of_waits();
    take_waits_so_far();
    store(parts_.probes.tables().ctl->budget.counts_sleeps, 1);
    span_start_ns_ = report.time_ns;
    const double lately_ns = real(now_ns() - spending_at_ns_);
    unpaid_ns_ = 0;
    pacer_.start(now_ns(), read_spending(true).busiest_ns / lately_ns);
    unpaid_ns_ = std::max(0.0, unpaid_ns_ - budget_ * lately_ns);
    next_window_ns_ = now_ns() + pacer_.draw_gap_ns();
    parts_.harvester.harvest_exact_stretch(into);
    parts_.harvester.note_shown(into);
    if (parts_.calibrator.current().tick_share == 0) parts_.calibrator.measure_tick_share();
    remember(Window::from_exact(into, report.time_ns - std::min(report.time_ns, reported_at_ns_)));
    earlier_windows_ = windows_.size();
}

void BudgetController::note_drop(const WindowSwitch::Report& report) {
    Sample& into = destination();
    if (is_exact()) {
        start_estimating(report);
    } else {
        parts_.harvester.harvest(into);
        pacer_.note_drop();
        next_window_ns_ = std::min(next_window_ns_, now_ns() + pacer_.draw_gap_ns());
    }
    into.add_subjects(parts_.subjects.harvest());
    for (const auto& [group, key, text] : kGroups) {
        if ((attached_ & ~report.attached & bit(group)) != 0)
            gaps_.at(group) = {.unseen_since_ns = report.time_ns,
                               .reported_until_ns = report.time_ns,
                               .judged_at_ns = report.time_ns};
    }
    attached_ = report.attached;
    next_census_ns_ = 0;
    lost_connections_ |= (attached_ & bit(GROUP_CONNECTIONS)) == 0;
}

void BudgetController::stay_attached() {
    // Nothing that is counted from now on may be scaled.
    budget& shared = parts_.probes.tables().ctl->budget;
    parts_.probes.take_census_of_waits();
    store(shared.is_estimating, 0);
    store(shared.counts_sleeps, 0);
    estimate_span(now_ns());
    parts_.harvester.note_in_flight(parts_.pending);
    parts_.pending.end_flights();
    const WindowSwitch::Report report =
        switch_.command({.attached = attached_, .generation = parts_.probes.next_generation()});
    if (!report.obeyed) {
        store(shared.is_estimating, 1);
        store(shared.counts_sleeps, 1);
        return note_drop(report);
    }
    for (const auto& [group, key, text] : kGroups) {
        if ((attached_ & bit(group)) == 0)
            coverage_.groups.at(group).detached_ns +=
                report.time_ns - gaps_.at(group).reported_until_ns;
    }
    attached_ = kAllGroups;
    windows_.clear();
}

void BudgetController::trace_window() {
    const std::uint64_t gap_ns = now_ns() - spending_at_ns_;
    const Spent in_gap = read_spending(false);
    const double steady_share = in_gap.steady_ns / real(gap_ns);
    if (pacer_.is_overdrawn(now_ns(), unpaid_ns_)) {
        next_window_ns_ = now_ns() + pacer_.draw_gap_ns() / 2;
        return;
    }
    const Groups keep = cheap_groups(steady_share);
    const Groups opened = due_groups() | keep;
    const std::uint64_t switch_ns = switch_.cpu_ns();
    const WindowSwitch::Report report = switch_.command(
        {attached_, opened, keep, parts_.probes.next_generation(), pacer_.length_ns(),
         pacer_.allowance_ns(), busy_cpu_},
        [this] {
            return follows_switches() ? kNever
                                      : std::min(follow_sleeps(), now_ns() + kRequestPollNs);
        });
    if (!report.obeyed) return note_drop(report);

    const std::uint64_t own_ns = now_ns(CLOCK_THREAD_CPUTIME_ID);
    const Spent spent = read_spending(true);
    for (const auto& [group, key, text] : kGroups) {
        if ((opened & bit(group)) == 0) continue;
        Gap& gap = gaps_.at(group);
        gap.spent_ns += spent.group_ns.at(group);
        // The probes on switches work for as long as they are attached.
        gap.seen_ns += real(group == GROUP_SWITCHES ? report.attached_for_ns : report.length_ns);
        gap.attach_ns = report.attach_ns.at(group);
    }
    take_window(report, opened);
    attached_ = report.attached;
    parts_.calibrator.adopt(report.calibration);
    pacer_.note({report.time_ns, report.length_ns, scaled(1, spent.busiest_ns),
                 booked_switch_ns_ - switch_ns, now_ns(CLOCK_THREAD_CPUTIME_ID) - own_ns,
                 steady_share + in_gap.group_ns[GROUP_PACED] / real(gap_ns),
                 scaled(1, std::exchange(unpaid_ns_, 0))});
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
    parts_.harvester.harvest_window(seen, span_, parts_.probes.generation());
    window.recalibrate(parts_.calibrator.current(), report.calibration);
    if ((opened & (bit(GROUP_CACHE) | bit(GROUP_STALLS))) != 0)
        seen.add_subjects(parts_.subjects.harvest());
    remember(std::move(window));
}

void BudgetController::remember(Window window) {
    window.seen.calibration.tick_share = parts_.calibrator.current().tick_share;
    bound_uses(window.seen, kUsesKeptOfAWindow);
    windows_.push_back(std::move(window));
}

std::uint64_t BudgetController::follow_sleeps() {
    if (follows_switches()) return kNever;
    __u32& is_wanted = parts_.probes.tables().ctl->wants_census;
    const std::uint64_t start_ns = now_ns();
    const bool is_sought = load(is_wanted) != 0 && sought_paid_ns_ < start_ns + kCensusBurstNs;
    if (!is_sought && start_ns < next_census_ns_) return next_census_ns_;
    const std::uint64_t own_ns = now_ns(CLOCK_THREAD_CPUTIME_ID);
    store(is_wanted, is_sought || sought_paid_ns_ < start_ns + kCensusBurstNs / 2 ? 1 : 0);
    parts_.probes.take_census_of_sleeps();
    store(is_wanted, 0);
    const double gap_ns = real(now_ns(CLOCK_THREAD_CPUTIME_ID) - own_ns) / (kCensusShare * budget_);
    if (is_sought) {
        sought_paid_ns_ = std::max(sought_paid_ns_, start_ns) + scaled(1, gap_ns);
    } else {
        next_census_ns_ = start_ns + pacer_.jitter(std::max(kShortestCensusGapNs, gap_ns));
    }
    return next_census_ns_;
}

void BudgetController::estimate_span(std::uint64_t time_ns) {
    parts_.harvester.harvest(span_);
    exits_before_ = parts_.harvester.exits();
    Sightings sightings{windows_, earlier_windows_, real(tick_ns())};
    for (const auto& [group, key, text] : kGroups) {
        if (stopped_ && (attached_ & bit(group)) == 0)
            sightings.last_gap_ns.at(group) =
                real(time_ns - std::min(time_ns, gaps_.at(group).unseen_since_ns));
    }
    span_.calibration = parts_.calibrator.current();
    span_.coverage.budget_pct = 100 * budget_;
    // Its true length is given when the interval closes.
    span_.coverage.groups[GROUP_CONNECTIONS].detached_ns =
        std::exchange(lost_connections_, (attached_ & bit(GROUP_CONNECTIONS)) == 0) ? 1 : 0;
    estimate_events(span_, sightings, by_thread_);
    estimate_calls(span_, sightings, by_thread_);
    correct_calls(span_, sightings.tick_ns);
    if (parts_.probes.wanted().objects != 0) estimate_uses(span_, sightings);
    parts_.pending.extend(std::exchange(span_, {}));
    parts_.harvester.note_shown(parts_.pending);
    thin_earlier(windows_);
    earlier_windows_ = windows_.size();
    span_start_ns_ = time_ns;
}

void BudgetController::close_interval(std::uint64_t time_ns) {
    if (!is_exact()) estimate_span(time_ns);
    const std::uint64_t length_ns = time_ns - std::exchange(reported_at_ns_, time_ns);
    const double busiest_ns = read_spending(false).busiest_ns;
    if (is_exact()) {
        parts_.harvester.harvest(parts_.pending);
        // The budget may run out just now, and leave the next interval nothing exact to go by.
        windows_.clear();
        if (busiest_ns > budget_ * real(length_ns) / 2)
            remember(Window::from_exact(parts_.pending, length_ns));
    }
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
    parts_.windows.close(kAllGroups & ~bit(GROUP_SWITCHES));  // those end with the last census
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
    // Attaching interrupts every CPU, so all of the window switch's time counts.
    const std::uint64_t earlier_ns = std::exchange(booked_switch_ns_, switch_.cpu_ns());
    const double all_ns = spent.busiest_ns + real(booked_switch_ns_ - earlier_ns);
    coverage_.busiest_cpu_ns += scaled(1, all_ns);
    unpaid_ns_ += all_ns;
    if (pick_cpu && spent.busiest_ns > 0) busy_cpu_ = pacer_.pick(totals);
    return spent;
}

// A group with many tracepoints costs more to attach than a whole window does. So a window takes
// only the one that is the most overdue, if any is. A group's first is due at once, so that a short
// trace has one too.
Groups BudgetController::due_groups() const {
    const Groups always = bit(GROUP_SYSCALLS) | bit(GROUP_EXITS);
    std::pair<double, Groups> most_overdue{1, 0};
    for (const auto& [group, key, text] : kGroups) {
        const Gap& gap = gaps_.at(group);
        const double saved_ns = real(now_ns() - gap.unseen_since_ns) * kAttachShare * budget_;
        if (((attached_ | always) & bit(group)) == 0)
            most_overdue = std::max(most_overdue, {saved_ns / real(gap.attach_ns + 1), bit(group)});
    }
    return (always | most_overdue.second) & ~attached_;
}

Groups BudgetController::cheap_groups(double steady_share) {
    Groups cheap = 0;
    double room = kCheapShare * kSteadyShare * budget_ - steady_share;
    // The last groups measure time, and have the first claim.
    for (const auto& [group, key, text] : kGroups | std::views::reverse) {
        Gap& gap = gaps_.at(group);
        if (group == GROUP_SYSCALLS || (attached_ & bit(group)) != 0 || gap.seen_ns == 0 ||
            now_ns() < gap.judged_at_ns + kCheapFor)
            continue;
        gap.judged_at_ns = now_ns();
        const double share = std::exchange(gap.spent_ns, 0) / std::exchange(gap.seen_ns, 0);
        if (share > std::max(0.0, room)) continue;
        room -= share;
        cheap |= bit(group);
    }
    return cheap;
}

}  // namespace systoll
