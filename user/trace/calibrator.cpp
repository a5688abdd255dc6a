#include "trace/calibrator.h"

#include <fcntl.h>
#include <sys/timerfd.h>

#include <cmath>

#include "base/error.h"
#include "base/fd.h"
#include "core/tally.h"
#include "trace/mailbox.h"

namespace systoll {
namespace {

constexpr int kRounds = 5;

__u32 whole(double ns) {
    return static_cast<__u32>(std::lround(ns));
}

// A virtual CPU that has just been woken can run at half its speed for a millisecond.
void warm_up() {
    for (const std::uint64_t end_ns = now_ns() + 3 * kMillisecond; now_ns() < end_ns;) null_call();
}

Call timed_call() {
    return own_call(SYS_getppid);
}

}  // namespace

Calibrator::Calibrator(Probes& probes) : probes_(probes) {
    const Probes::Self self = probes.introduce_self(SELF_AS_TARGET, timed_call());
    slot_ = self.slot;
    current_.other_tracer = self.already_traced;

    // There is one chance: after a detach, the next attach waits out a grace period of up to 100
    // ms. The machine's speed changes from moment to moment, so the timings are kept close
    // together.
    const auto on_descriptor = [fd = probes.mailbox().fd()] { syscall(SYS_fcntl, fd, F_GETFD); };
    warm_up();
    std::vector<double> untraced;
    std::vector<double> untraced_more;  // that a call on a descriptor takes than a null one
    for (int round = 0; round < kRounds; round++) {
        untraced.push_back(stopwatch_.time(null_call));
        untraced_more.push_back(stopwatch_.time(on_descriptor) - untraced.back());
    }
    probes.attach_syscalls();
    probes.start_counting();
    warm_up();
    std::vector<Traced> traced;
    std::vector<double> bystander;
    std::vector<double> traced_more;
    for (int round = 0; round < kRounds; round++) {
        traced.push_back(time_traced());
        traced_more.push_back(stopwatch_.time(on_descriptor) - traced.back().total_ns);
        probes.introduce_self(SELF_AS_BYSTANDER, timed_call());
        bystander.push_back(stopwatch_.time(null_call));
        probes.introduce_self(SELF_AS_TARGET, timed_call());
    }
    std::ranges::sort(traced, {}, &Traced::total_ns);
    const Traced& middle = traced[kRounds / 2];
    crossing_share_ = std::min(1.0, median(untraced) / middle.total_ns);
    // A change of speed can hide all of it, and the budget would then never notice a bystander.
    // Two dispatches take longer than a reading of the clock.
    bystander_share_ =
        std::max(stopwatch_.clock_ns(), median(bystander) - median(untraced)) / middle.total_ns;
    object_share_ = std::max(0.0, median(traced_more) - median(untraced_more)) / middle.total_ns;
    dilutions_[middle.other_probes] = 1;
    publish(middle);
    if (load(own_row().sums[SUM_COUNT]) == 0) {
        throw Error("the probes are attached but do not see systoll's own syscalls",
                    "a sandbox may be intercepting them; run systoll on the host");
    }
}

void Calibrator::follow_drift() {
    const Traced traced = time_traced();
    // The window switch may have detached the probes meanwhile.
    if (load(probes_.tables().ctl->generation) == 0) return;
    // A tracer that came or went meanwhile is in only some of the timings.
    if (traced.other_probes == probes_.count_other_probes()) publish(traced);
}

void Calibrator::move_to_this_thread() {
    slot_ = probes_.introduce_self(SELF_AS_TARGET, timed_call()).slot;
}

Calibration Calibrator::measure_around(const std::function<void()>& detach) const {
    const Traced traced = time_traced();
    detach();
    const double untraced_ns = std::min(traced.total_ns, stopwatch_.time(null_call));
    return {
        .crossing_ns = untraced_ns,
        .inner_ns = traced.inner_ns,
        .probe_ns = traced.total_ns - untraced_ns,
        .other_tracer = traced.other_probes > 0,
    };
}

// Part of a crossing is paid in user code, such as the returns that the CPU no longer predicts.
void Calibrator::measure_tick_share() {
    constexpr int kTimers = 300;  // which leave an error of about 2%
    constexpr int kCalls = 32;
    const Fd timer(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC));
    auto& usage = probes_.tables().threads[slot_].usage;
    usage[USAGE_TICKS] = usage[USAGE_TICKS_IN_CALLS] = 0;
    double arming_ns = 0;
    for (int i = 0; i < kTimers; i++) {
        // It has to fall among the null calls, and not in the call that sets it.
        const double delay_ns = 2 * arming_ns + current_.crossing_ns * (kCalls + i / real(kTimers));
        const itimerspec soon{{}, to_timespec(whole(delay_ns))};
        const std::uint64_t ticks = load(usage[USAGE_TICKS]);
        const std::uint64_t start_ns = now_ns();
        timerfd_settime(timer.get(), 0, &soon, nullptr);
        arming_ns = real(now_ns() - start_ns);
        for (int call = 0; call < 8 * kCalls && load(usage[USAGE_TICKS]) == ticks; call++)
            null_call();
    }
    if (load(usage[USAGE_TICKS]) > kTimers / 2)
        current_.tick_share =
            real(load(usage[USAGE_TICKS_IN_CALLS])) / real(load(usage[USAGE_TICKS]));
}

void Calibrator::adopt(const Calibration& measured) {
    constexpr double kWeight = 0.25;
    const double total_ns = measured.crossing_ns + measured.probe_ns;
    crossing_share_ += kWeight * (measured.crossing_ns / total_ns - crossing_share_);
    current_.other_tracer |= measured.other_tracer;
    // Both sides of a window's timing include any other tracer, so there is nothing to take out.
    dilutions_ = {{0, 1}};
    publish({total_ns, measured.inner_ns, 0});
}

Calibrator::Traced Calibrator::time_traced() const {
    const std::uint32_t other_probes = probes_.count_other_probes();
    for (int i = 0; i < Stopwatch::kWarmUpBatches; i++) (void)stopwatch_.time_batch(null_call);
    row& own = own_row();
    std::vector<double> totals;
    std::vector<double> inners;
    for (int i = 0; i < Stopwatch::kBatches; i++) {
        const std::uint64_t elapsed_ns = load(own.sums[SUM_SPENT_NS]);
        const std::uint64_t calls = load(own.sums[SUM_COUNT]);
        totals.push_back(stopwatch_.time_batch(null_call));
        inners.push_back(
            static_cast<double>(load(own.sums[SUM_SPENT_NS]) - elapsed_ns) /
            static_cast<double>(std::max<std::uint64_t>(1, load(own.sums[SUM_COUNT]) - calls)));
    }
    return {median(totals), median(inners), other_probes};
}

std::optional<CallSplit> Calibrator::split() const {
    null_call();
    row& own = own_row();
    thread_slot& thread = probes_.tables().threads[slot_];
    std::vector<double> before;
    std::vector<double> between;
    std::vector<double> after;
    for (int i = 0; i < 1001; i++) {
        const std::uint64_t earlier_ns = load(own.sums[SUM_SPENT_NS]);
        const auto start = static_cast<double>(now_ns());
        null_call();
        const auto entered = static_cast<double>(load(thread.in_flight.start_ns));
        const auto end = static_cast<double>(now_ns());
        between.push_back(static_cast<double>(load(own.sums[SUM_SPENT_NS]) - earlier_ns));
        before.push_back(entered - start - stopwatch_.clock_ns() / 2);
        after.push_back(end - entered - between.back() - stopwatch_.clock_ns() / 2);
    }
    const CallSplit split{median(before), median(between), median(after)};
    // In a time namespace our clock is not the probes' clock.
    if (split.before_ns <= 0 || split.after_ns <= 0) return std::nullopt;
    return split;
}

row& Calibrator::own_row() const {
    const Tables& tables = probes_.tables();
    const RowKey key = make_row_key(ROW_SYSCALL, 0, timed_call());
    for (__u32& first : tables.threads[slot_].chains) {
        for (std::uint32_t id = load(first); id != 0; id = tables.rows[id].next) {
            if (tables.rows[id].key == key) return tables.rows[id];
        }
    }
    throw Error("the kernel's tables have no room for systoll's own syscalls",
                "raise --max-threads");
}

void Calibrator::publish(const Traced& traced) {
    current_.other_tracer |= traced.other_probes > 0;
    if (!recent_.empty() && recent_.back().other_probes != traced.other_probes) recent_.clear();
    dilutions_.try_emplace(traced.other_probes,
                           current_.crossing_ns / (traced.total_ns * crossing_share_));
    // The median of three ignores one disturbed timing and still follows a real change at once.
    if (recent_.size() == 3) recent_.erase(recent_.begin());
    recent_.push_back(traced);
    std::vector<Traced> sorted = recent_;
    std::ranges::sort(sorted, {}, &Traced::total_ns);
    const Traced& middle = sorted[(sorted.size() - 1) / 2];

    const double undiluted_ns = middle.total_ns * dilutions_.at(traced.other_probes);
    current_.crossing_ns = std::min(middle.total_ns, undiluted_ns * crossing_share_);
    current_.crossing_low_ns = current_.crossing_high_ns = current_.crossing_ns;
    current_.inner_ns = middle.inner_ns;
    current_.probe_ns = middle.total_ns - current_.crossing_ns;
    current_.bystander_ns = undiluted_ns * bystander_share_;
    call_costs& costs = probes_.tables().ctl->costs;
    store(costs.crossing_ns, whole(current_.crossing_ns));
    store(costs.inner_ns, whole(current_.inner_ns));
    store(costs.dispatch_ns, whole(current_.bystander_ns / 2));
    store(costs.probe_ns, whole(current_.probe_ns));
    store(costs.clock_ns, whole(stopwatch_.clock_ns()));
    store(costs.object_ns, whole(undiluted_ns * object_share_));
}

}  // namespace systoll
