#include "collect/tracer.h"

#include <malloc.h>
#include <poll.h>
#include <unistd.h>

#include <array>

#include "base/clock.h"
#include "base/text.h"
#include "collect/calibrator.h"
#include "collect/host.h"

namespace systoll {
namespace {

// Drift is followed closely at first, for the sake of short traces.
constexpr std::uint64_t kFirstDriftPeriod = 10 * kMillisecond;
constexpr std::uint64_t kDriftPeriod = 100 * kMillisecond;
// A 32-bit cell cannot wrap twice in this time.
constexpr std::uint64_t kHarvestPeriod = 5 * kSecond;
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

Tracer::Tracer(const Targets& targets, bool by_thread)
    : probes_(targets),
      subjects_(probes_),
      map_bytes_(probes_.map_bytes() + subjects_.map_bytes()),
      platform_(hypervisor()),
      harvester_(probes_.tables(), by_thread) {
    malloc_trim(0);  // libbpf has finished with the kernel's type information
    std::promise<void> started;
    std::future<void> outcome = started.get_future();
    keeper_ = std::thread([this, promise = std::move(started)]() mutable { run_keeper(promise); });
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

void Tracer::run_keeper(std::promise<void>& started) {
    std::optional<Calibrator> calibrator;
    try {
        calibrator.emplace(probes_);
        calibration_ = calibrator->current();
        probes_.stop_counting();
        probes_.find_targets();
        subjects_.start();
        probes_.start_counting();
        reported_ = read_totals();
    } catch (...) {
        started.set_exception(std::current_exception());
        return;
    }
    started.set_value();
    try {
        keep_house(*calibrator);
    } catch (...) {
        const std::scoped_lock lock(mutex_);
        failure_ = std::current_exception();
    }
}

void Tracer::keep_house(Calibrator& calibrator) {
    std::uint64_t drift_period = kFirstDriftPeriod;
    std::uint64_t next_drift = now_ns() + drift_period;
    std::uint64_t next_harvest = now_ns() + kHarvestPeriod;
    std::uint64_t next_recycle = kNever;
    for (;;) {
        std::array<pollfd, 2> events{
            {{stop_.reader.get(), POLLIN, 0}, {probes_.doorbell_fd(), POLLIN, 0}}};
        const timespec timeout = time_until(std::min(next_drift, next_recycle));
        ppoll(events.data(), events.size(), &timeout, nullptr);
        if (events[0].revents != 0) return;
        const bool draining = events[1].revents != 0;
        if (draining) probes_.silence_doorbell();
        if (now_ns() >= next_drift) {
            calibrator.follow_drift();
            drift_period = std::min(kDriftPeriod, drift_period * 5 / 4);
            next_drift = now_ns() + drift_period;
        }

        const std::scoped_lock lock(mutex_);
        calibration_ = calibrator.current();
        if (now_ns() >= next_harvest) {
            harvester_.harvest(pending_);
            next_harvest = now_ns() + kHarvestPeriod;
        } else if (draining || next_recycle != kNever || probes_.tables().is_short_of_room()) {
            harvester_.recycle(pending_);
        }
        const bool retiring = subjects_.make_room(pending_);
        const bool more_soon =
            retiring || (probes_.tables().is_short_of_room() && harvester_.awaits_teardown());
        next_recycle = more_soon ? now_ns() + kTeardownPoll : kNever;
    }
}

void Tracer::stop_keeper() {
    stop_.writer.reset();
    if (keeper_.joinable()) keeper_.join();
}

Sample Tracer::take_sample() {
    const std::scoped_lock lock(mutex_);
    probes_.take_census();
    return close_sample(read_totals());
}

Sample Tracer::finish() {
    stop_keeper();
    probes_.detach_syscalls();
    subjects_.stop();
    probes_.take_census();
    const Totals totals = read_totals();
    // The first pause also lets probes that are running on other CPUs finish.
    const std::uint64_t deadline = now_ns() + kTeardownLimit;
    do {
        sleep_for(kTeardownPoll);
        harvester_.recycle(pending_);
    } while (harvester_.awaits_teardown() && now_ns() < deadline);
    return close_sample(totals);
}

Tracer::Totals Tracer::read_totals() const {
    Totals totals{now_ns(), now_ns(CLOCK_PROCESS_CPUTIME_ID), probes_.counters()};
    for (std::size_t i = 0; i < LOSS_COUNT; i++)
        totals.losses[i] = load(probes_.tables().ctl->losses[i]);
    if (platform_ != "none") totals.steal_ns = read_steal_ns();
    totals.losses[kLossRecursion] = probes_.skipped_runs() + subjects_.skipped_runs();
    return totals;
}

Sample Tracer::close_sample(const Totals& totals) {
    if (failure_) std::rethrow_exception(failure_);
    harvester_.harvest(pending_);
    harvester_.note_in_flight(pending_, probes_.generation());
    subjects_.harvest(pending_, totals.counters);
    Sample sample = std::exchange(pending_, {});
    sample.duration_ns = totals.time_ns - reported_.time_ns;
    sample.self_cpu_ns = totals.self_cpu_ns - reported_.self_cpu_ns;
    sample.bystander_calls = totals.counters.bystander_calls - reported_.counters.bystander_calls;
    sample.bystander_probe_ns =
        totals.counters.bystander_probe_ns - reported_.counters.bystander_probe_ns;
    for (std::size_t i = 0; i < kLossKinds; i++)
        sample.losses[i] = totals.losses[i] - reported_.losses[i];
    sample.platform = platform_;
    if (totals.steal_ns && reported_.steal_ns)
        sample.steal_ns = *totals.steal_ns - std::min(*totals.steal_ns, *reported_.steal_ns);
    sample.calibration = calibration_;
    sample.map_bytes = map_bytes_;
    sample.cpus = static_cast<std::uint32_t>(sysconf(_SC_NPROCESSORS_ONLN));
    reported_ = totals;
    return sample;
}

}  // namespace systoll
