#include "collect/tracer.h"

#include <malloc.h>
#include <poll.h>
#include <unistd.h>

#include <array>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "collect/governor.h"
#include "collect/host.h"
#include "collect/inspector.h"
#include "model/exited.h"
#include "model/rounding.h"

namespace systoll {
namespace {

// Drift is followed closely at first, for the sake of short traces.
constexpr std::uint64_t kFirstDriftPeriod = 10 * kMillisecond;
constexpr std::uint64_t kDriftPeriod = 100 * kMillisecond;
// A 32-bit cell cannot wrap twice in this time.
constexpr std::uint64_t kHarvestPeriod = 5 * kSecond;
// Less probe time than this is not worth a warning, however short the trace.
constexpr double kLeastCostNs = 10 * kMillisecond;
// While tasks are dying, their slots come free an RCU grace period later.
constexpr std::uint64_t kTeardownPoll = 5 * kMillisecond;
constexpr std::uint64_t kTeardownLimit = 100 * kMillisecond;

std::optional<std::uint64_t> read_steal_ns() {
    constexpr std::size_t kStealColumn = 8;
    const std::vector<std::string> words = split(read_line("/proc/stat"), " ");
    const auto ticks = words.size() > kStealColumn ? to_number(words[kStealColumn]) : std::nullopt;
    if (!ticks) return std::nullopt;
    return *ticks * (kSecond / static_cast<std::uint64_t>(sysconf(_SC_CLK_TCK)));
}

}  // namespace

Tracer::Tracer(const Targets& targets, bool by_thread, CostListener on_cost, Witness witness)
    : budget_pct_(targets.budget_pct),
      on_cost_(std::move(on_cost)),
      witness_(std::move(witness)),
      probes_(targets),
      subjects_(probes_),
      windows_(budget_pct_ > 0 ? std::make_unique<WindowProbes>(probes_) : nullptr),
      map_bytes_(probes_.map_bytes() + subjects_.map_bytes()),
      platform_(hypervisor()),
      harvester_(probes_.tables(), probes_.mailbox(), by_thread,
                 [this] { fold_exited(pending_); }) {
    probes_.forget_kernel_types();
    malloc_trim(0);
    // Each Sample needs about as much as the last, so handing it back only brings page faults.
    mallopt(M_TRIM_THRESHOLD, 256 << 20);
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    // Merging small blocks as they are freed keeps the next Sample's rows together in memory.
    mallopt(M_MXFAST, 0);
    std::promise<void> started;
    std::future<void> outcome = started.get_future();
    keeper_ = std::thread([this, by_thread, promise = std::move(started)]() mutable {
        run_keeper(promise, by_thread);
    });
    try {
        outcome.get();
    } catch (...) {
        stop_keeper();
        throw;
    }
}

Tracer::~Tracer() {
    stop_keeper();
}

void Tracer::run_keeper(std::promise<void>& started, bool by_thread) {
    try {
        calibration_ = calibrator_.emplace(probes_).current();
        probes_.stop_counting();
        probes_.attach_signals();
        subjects_.start();
        probes_.find_targets();
        if (windows_) {
            governor_ = std::make_unique<Governor>(
                Governor::Parts{probes_, subjects_, *windows_, *calibrator_, harvester_, pending_,
                                witness_},
                budget_pct_, by_thread);
        }
        if (probes_.inspector() != nullptr) probes_.inspector()->start();
        probes_.begin_trace();
        reported_ = read_totals();
        costed_ = probes_.counters_by_cpu();
        costed_at_ns_ = now_ns();
        next_harvest_ns_ = now_ns() + kSecond;
    } catch (...) {
        started.set_exception(std::current_exception());
        return;
    }
    started.set_value();
    try {
        keep_house();
    } catch (...) {
        const std::scoped_lock lock(mutex_);
        failure_ = std::current_exception();
    }
}

void Tracer::keep_house() {
    // Following drift makes traced calls, which a very small budget cannot afford as often.
    const auto longest_period =
        static_cast<std::uint64_t>(kDriftPeriod / (governor_ ? std::min(1.0, budget_pct_) : 1));
    std::uint64_t drift_period = governor_ ? longest_period / 2 : kFirstDriftPeriod;
    std::uint64_t next_drift = now_ns() + drift_period;
    std::uint64_t next_chore = kNever;
    for (bool exact = true;;) {
        std::array<pollfd, 3> events{{{stop_.reader.get(), POLLIN, 0},
                                      {probes_.mailbox().fd(), POLLIN, 0},
                                      {governor_ ? governor_->fd() : -1, POLLIN, 0}}};
        const timespec timeout = time_until(std::min(next_drift, next_chore));
        ppoll(events.data(), events.size(), &timeout, nullptr);
        if (events[0].revents != 0) return;
        const bool draining = events[1].revents != 0;
        if (now_ns() >= next_drift) {
            if (exact) calibrator_->follow_drift();
            drift_period = std::min(longest_period, drift_period * 5 / 4);
            next_drift = now_ns() + drift_period;
        }

        const std::scoped_lock lock(mutex_);
        if (draining) probes_.mailbox().read();
        if (governor_) governor_->act();
        exact = !governor_ || governor_->is_exact();
        calibration_.extend(calibrator_->current());
        next_chore = tidy(draining) ? now_ns() + kTeardownPoll : kNever;
        if (governor_) next_chore = std::min(next_chore, governor_->due_ns());
    }
}

// Returns whether to come back soon.
bool Tracer::tidy(bool draining) {
    if (now_ns() >= next_harvest_ns_) {
        harvester_.harvest(destination());
        report_cost();
    } else if (draining || probes_.tables().is_short_of_room()) {
        harvester_.recycle(destination());
    }
    if (draining) fold_exited(pending_);
    const bool retiring = subjects_.make_room(destination());
    return retiring || (probes_.tables().is_short_of_room() && harvester_.awaits_teardown());
}

// Follows a harvest. No probe counts by CPU for targets, so the busiest thread stands for one.
void Tracer::report_cost() {
    next_harvest_ns_ = now_ns() + kHarvestPeriod;
    if (governor_ || !on_cost_) return;
    const std::vector<cpu_counters> before = std::exchange(costed_, probes_.counters_by_cpu());
    const Harvester::ProbeTime paid = harvester_.take_probe_time();
    double busiest_ns =
        std::max(real(paid.busiest_ns), real(paid.total_ns) / real(sysconf(_SC_NPROCESSORS_ONLN)));
    for (std::size_t cpu = 0; cpu < before.size(); cpu++) {
        busiest_ns = std::max(
            busiest_ns, real(costed_[cpu].bystander_calls - before[cpu].bystander_calls) *
                                calibration_.bystander_ns +
                            real(costed_[cpu].bystander_probe_ns - before[cpu].bystander_probe_ns));
    }
    const std::uint64_t since_ns = std::exchange(costed_at_ns_, now_ns());
    if (busiest_ns >= kLeastCostNs)
        on_cost_(std::min(100.0, 100 * busiest_ns / real(costed_at_ns_ - since_ns)));
}

Sample& Tracer::destination() {
    return governor_ ? governor_->destination() : pending_;
}

void Tracer::stop_keeper() {
    stop_.writer.reset();
    if (keeper_.joinable()) keeper_.join();
}

Sample Tracer::take_sample() {
    const std::scoped_lock lock(mutex_);
    if (governor_ && !failure_) governor_->take_news();
    const Totals totals = read_totals();
    take_closing_census();
    return close_sample(totals);
}

void Tracer::take_closing_census() {
    if (!governor_ || governor_->is_exact()) {
        probes_.take_census_of_waits();
    } else {
        probes_.take_census();
    }
}

// Detaching can wait out a grace period, so the span ends first.
Sample Tracer::finish() {
    stop_keeper();
    if (governor_ && !failure_) governor_->stop();
    probes_.end_trace();
    const Totals totals = read_totals();
    take_closing_census();
    // The first pause also lets probes that are running on other CPUs finish.
    const std::uint64_t deadline = now_ns() + kTeardownLimit;
    // Between windows nothing tells of a task's death until it is freed.
    if (governor_ && !governor_->is_exact()) sleep_for(kTeardownLimit / 4);
    do {
        sleep_for(kTeardownPoll);
        harvester_.recycle(destination());
    } while (harvester_.awaits_teardown() && now_ns() < deadline);
    Sample last = close_sample(totals);
    governor_.reset();
    probes_.detach_syscalls();
    probes_.detach_signals();
    subjects_.stop();
    return last;
}

Tracer::Totals Tracer::read_totals() const {
    Totals totals{now_ns(), now_ns(CLOCK_PROCESS_CPUTIME_ID), probes_.counters()};
    if (governor_) totals.self_cpu_ns += governor_->warden_cpu_ns();
    for (std::size_t i = 0; i < LOSS_COUNT; i++)
        totals.losses[i] = load(probes_.tables().ctl->losses[i]);
    if (platform_ != "none") totals.steal_ns = read_steal_ns();
    totals.losses[kLossRecursion] = probes_.skipped_runs() + subjects_.skipped_runs();
    return totals;
}

Sample Tracer::close_sample(const Totals& totals) {
    if (failure_) std::rethrow_exception(failure_);
    if (governor_) governor_->settle(totals.time_ns);
    const bool exact = !governor_ || governor_->is_exact();
    if (exact) harvester_.harvest(pending_);
    report_cost();
    pending_.add_subjects(subjects_.harvest(totals.counters));
    harvester_.note_in_flight(pending_, exact);
    fold_exited(pending_);
    round_calibrated_sums(pending_);
    Sample sample = std::exchange(pending_, {});
    sample.duration_ns = totals.time_ns - reported_.time_ns;
    sample.self_cpu_ns = totals.self_cpu_ns - reported_.self_cpu_ns;
    sample.bystander_calls = totals.counters.bystander_calls - reported_.counters.bystander_calls;
    sample.bystander_probe_ns =
        totals.counters.bystander_probe_ns - reported_.counters.bystander_probe_ns;
    for (std::size_t i = 0; i < kLossKinds; i++)
        sample.losses[i] = totals.losses[i] - reported_.losses[i];
    sample.platform = platform_;
    sample.clocksource = clocksource();
    if (probes_.inspector() != nullptr) sample.inspection = probes_.inspector()->take();
    if (totals.steal_ns && reported_.steal_ns)
        sample.steal_ns = *totals.steal_ns - std::min(*totals.steal_ns, *reported_.steal_ns);
    sample.calibration = calibration_;
    calibration_.crossing_low_ns = calibration_.crossing_high_ns = calibration_.crossing_ns;
    sample.map_bytes = map_bytes_;
    sample.cpus = static_cast<std::uint32_t>(sysconf(_SC_NPROCESSORS_ONLN));
    sample.page_bytes = host_page_bytes();
    sample.counts_io = probes_.counts_io();
    reported_ = totals;
    return sample;
}

}  // namespace systoll
