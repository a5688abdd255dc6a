#include "trace/tracer.h"

#include <malloc.h>
#include <poll.h>
#include <unistd.h>

#include <array>

#include "account/account.h"
#include "base/clock.h"
#include "base/units.h"
#include "core/exited.h"
#include "core/rounding.h"
#include "host/facts.h"
#include "trace/budget_controller.h"
#include "trace/room.h"

namespace systoll {
namespace {

// Drift is followed closely at first, for the sake of short traces.
constexpr std::uint64_t kFirstDriftPeriod = 10 * kMillisecond;
constexpr std::uint64_t kDriftPeriod = 100 * kMillisecond;
// A 32-bit cell cannot wrap twice in this time.
constexpr std::uint64_t kHarvestPeriod = 5 * kSecond;
constexpr std::uint64_t kTrimPeriod = 10 * kSecond;
// Less probe time than this is not worth a warning, however short the trace.
constexpr double kLeastCostNs = 10 * kMillisecond;
// While tasks are dying, their slots come free an RCU grace period later.
constexpr std::uint64_t kTeardownPoll = 5 * kMillisecond;
constexpr std::uint64_t kTeardownLimit = 100 * kMillisecond;

}  // namespace

Tracer::Tracer(const Targets& targets, bool by_thread, CostListener on_cost)
    : budget_pct_(targets.budget_pct),
      on_cost_(std::move(on_cost)),
      probes_(targets),
      subjects_(probes_),
      windows_(budget_pct_ > 0 ? std::make_unique<WindowProbes>(probes_) : nullptr),
      map_bytes_(probes_.map_bytes() + subjects_.map_bytes()),
      platform_(hypervisor()),
      harvester_(probes_.tables(), probes_.mailbox(), probes_.uses(), by_thread,
                 [this] { fold_exited(pending_); }),
      cgroups_(targets, *probes_.tables().chosen, probes_.mailbox()) {
    probes_.forget_kernel_types();
    malloc_trim(0);
    // Each Sample needs about as much as the last, so handing it back only brings page faults.
    mallopt(M_TRIM_THRESHOLD, 256 << 20);
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    std::promise<void> started;
    std::future<void> outcome = started.get_future();
    upkeep_thread_ = std::thread([this, by_thread, promise = std::move(started)]() mutable {
        run_upkeep(promise, by_thread);
    });
    try {
        outcome.get();
    } catch (...) {
        stop_upkeep();
        throw;
    }
}

Tracer::~Tracer() {
    stop_upkeep();
}

void Tracer::run_upkeep(std::promise<void>& started, bool by_thread) {
    try {
        probes_.watch_cgroups();
        cgroups_.begin();
        calibration_ = calibrator_.emplace(probes_).current();
        probes_.stop_counting();
        probes_.attach_signals();
        subjects_.start();
        probes_.find_targets();
        if (windows_) {
            controller_ = std::make_unique<BudgetController>(
                BudgetController::Parts{probes_, subjects_, *windows_, *calibrator_, harvester_,
                                        pending_},
                budget_pct_, by_thread);
        }
        subjects_.begin();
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
        keep_up();
    } catch (...) {
        const std::scoped_lock lock(mutex_);
        failure_ = std::current_exception();
    }
}

void Tracer::keep_up() {
    // Following drift makes traced calls, which a very small budget cannot afford as often.
    const auto longest_period =
        static_cast<std::uint64_t>(kDriftPeriod / (controller_ ? std::min(1.0, budget_pct_) : 1));
    std::uint64_t drift_period = controller_ ? longest_period / 2 : kFirstDriftPeriod;
    std::uint64_t next_drift = now_ns() + drift_period;
    std::uint64_t next_chore = kNever;
    for (bool exact = true;;) {
        std::array<pollfd, 3> events{{{stop_.reader.get(), POLLIN, 0},
                                      {probes_.mailbox().fd(), POLLIN, 0},
                                      {controller_ ? controller_->fd() : -1, POLLIN, 0}}};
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
        const std::uint64_t next_look = cgroups_.follow();
        if (controller_) controller_->act();
        exact = !controller_ || controller_->is_exact();
        calibration_.extend(calibrator_->current());
        next_chore = std::min(next_look, tidy(draining) ? now_ns() + kTeardownPoll : kNever);
        if (controller_) next_chore = std::min(next_chore, controller_->due_ns());
    }
}

// Returns whether to come back soon.
bool Tracer::tidy(bool draining) {
    if (probes_.tables().is_short_of_room())
        most_threads_ = std::max(most_threads_.load(), threads_on_host());
    harvester_.read_messages(destination());
    if (now_ns() >= next_harvest_ns_) {
        harvester_.harvest(destination());
        report_cost();
    } else if (draining || probes_.tables().is_short_of_room()) {
        harvester_.recycle(destination());
    }
    if (draining) fold_exited(pending_);
    // The heap keeps what is freed, so one large Sample would otherwise set its size for good.
    if (now_ns() >= next_trim_ns_) {
        malloc_trim(0);
        next_trim_ns_ = now_ns() + kTrimPeriod;
    }
    const bool retiring = subjects_.make_room(destination());
    return retiring || (probes_.tables().is_short_of_room() && harvester_.awaits_teardown());
}

// Follows a harvest. No probe counts by CPU for targets, so the busiest thread stands for one.
void Tracer::report_cost() {
    next_harvest_ns_ = now_ns() + kHarvestPeriod;
    if (controller_ || !on_cost_) return;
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
    if (busiest_ns >= kLeastCostNs) on_cost_(100 * busiest_ns / real(costed_at_ns_ - since_ns));
}

std::uint32_t Tracer::threads_wanted() const {
    const auto room = static_cast<std::uint32_t>(probes_.tables().threads.size());
    return std::min(2 * std::max(room, most_threads_.load()), kMostThreads);
}

Sample& Tracer::destination() {
    return controller_ ? controller_->destination() : pending_;
}

void Tracer::stop_upkeep() {
    stop_.writer.reset();
    if (upkeep_thread_.joinable()) upkeep_thread_.join();
}

Sample Tracer::take_sample() {
    const std::scoped_lock lock(mutex_);
    const Totals totals = read_totals();
    probes_.take_census_of_waits();
    // After the census, or an interval that lacks its last calls could pass for exact.
    if (controller_ && !failure_) controller_->take_news();
    return close_sample(totals);
}

// Detaching can wait out a grace period, so the span ends first.
Sample Tracer::finish() {
    stop_upkeep();
    if (controller_ && !failure_) controller_->stop();
    probes_.end_trace();
    const Totals totals = read_totals();
    probes_.take_census_of_waits();
    // Tasks that have died are still to be counted, as the kernel frees them.
    store(probes_.tables().ctl->budget.has_switch_probes, 0);
    // The first pause also lets probes that are running on other CPUs finish.
    const std::uint64_t deadline = now_ns() + kTeardownLimit;
    // Between windows nothing tells of a task's death until it is freed.
    if (controller_ && !controller_->is_exact()) sleep_for(kTeardownLimit / 4);
    do {
        sleep_for(kTeardownPoll);
        harvester_.recycle(destination());
    } while (harvester_.awaits_teardown() && now_ns() < deadline);
    Sample last = close_sample(totals);
    controller_.reset();
    probes_.detach_syscalls();
    probes_.detach_signals();
    subjects_.stop();
    return last;
}

Tracer::Totals Tracer::read_totals() const {
    Totals totals{now_ns(), now_ns(CLOCK_PROCESS_CPUTIME_ID), probes_.counters()};
    if (controller_) totals.self_cpu_ns += controller_->switch_cpu_ns();
    for (std::size_t i = 0; i < LOSS_COUNT; i++)
        totals.losses[i] = load(probes_.tables().ctl->losses[i]);
    if (platform_ != "none") totals.steal_ns = read_steal_ns();
    totals.losses[kLossRecursion] = probes_.skipped_runs() + subjects_.skipped_runs();
    return totals;
}

Sample Tracer::close_sample(const Totals& totals) {
    if (failure_) std::rethrow_exception(failure_);
    if (controller_) {
        controller_->close_interval(totals.time_ns);
    } else {
        harvester_.harvest(pending_);
    }
    report_cost();
    pending_.add_subjects(subjects_.harvest());
    harvester_.note_in_flight(pending_);
    fold_exited(pending_);
    harvester_.add_ends_of_shown(pending_);
    harvester_.note_shown(pending_);
    round_calibrated_sums(pending_);
    if (pending_.coverage.is_estimated()) fit_calls(pending_);
    cgroups_.add_names(pending_);
    setups_.add_to(pending_);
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
    subjects_.close_sample(sample);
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
