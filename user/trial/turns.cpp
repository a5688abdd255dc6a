#include "trial/turns.h"

#include <numeric>

#include "base/clock.h"

namespace systoll {
namespace {

// The first part of a turn is left out, while queues settle.
constexpr std::uint64_t kSettlingParts = 5;
constexpr std::size_t kMostCpuClocks = 64;
constexpr double kLeastKnownCpu = 0.9;

}  // namespace

Turns::Turns(DelayProbes& probes, std::vector<Dose> doses, std::uint64_t turn_ns,
             const Interval& survey, Wait wait)
    : probes_(probes), doses_(std::move(doses)), turn_ns_(turn_ns), wait_(std::move(wait)) {
    double known_ns = 0;
    for (const ProcessRow& process : survey.processes) {
        clockid_t clock = 0;
        if (cpu_clocks_.size() == kMostCpuClocks || process.exited || process.id.id == 0 ||
            clock_getcpuclockid(static_cast<pid_t>(process.id.id), &clock) != 0)
            continue;
        cpu_clocks_.push_back(clock);
        known_ns += process.costs.cpu_ns.value_or(0);
    }
    knows_cpu_ = known_ns > kLeastKnownCpu * survey.total.cpu_ns.value_or(HUGE_VAL);
}

Turns::Reading Turns::read() {
    Reading reading{0, probes_.counts(), 0};
    reading.time_ns = now_ns();
    for (const clockid_t clock : cpu_clocks_) reading.cpu_ns += now_ns(clock);
    return reading;
}

bool Turns::hold(const Dose& dose, std::uint64_t for_ns) {
    for (const std::uint64_t end_ns = now_ns() + for_ns; now_ns() < end_ns;) {
        const std::uint64_t renewed_ns = now_ns();
        probes_.apply(dose);
        if (!wait_(std::min<std::uint64_t>(end_ns, renewed_ns + DELAY_LEASE_NS / 2))) return false;
        has_lapsed_ |= now_ns() > renewed_ns + DELAY_LEASE_NS;
    }
    return true;
}

bool Turns::take_round() {
    std::vector<std::size_t> order(doses_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::shuffle(order, random_);
    probes_.follow_object();
    has_lapsed_ = false;
    Round round(doses_.size());
    for (const std::size_t dose : order) {
        if (!hold(doses_[dose], turn_ns_ / kSettlingParts)) return false;
        const Reading start = read();
        if (!hold(doses_[dose], turn_ns_ - turn_ns_ / kSettlingParts)) return false;
        const Reading end = read();
        const double seconds = real(end.time_ns - start.time_ns) / 1e9;
        const auto rate = [&](__u64 delay_counts::* count) {
            return real(end.counts.*count - start.counts.*count) / seconds;
        };
        // A process that has ended has no clock.
        round[dose] = {seconds,
                       std::exchange(last_dose_, dose) == dose,
                       rate(&delay_counts::progress),
                       rate(&delay_counts::steps),
                       rate(&delay_counts::calls),
                       rate(&delay_counts::lookups),
                       real(end.cpu_ns - std::min(end.cpu_ns, start.cpu_ns)) / seconds};
    }
    if (has_lapsed_) {
        spoiled_rounds_++;
    } else {
        rounds_.push_back(std::move(round));
    }
    return true;
}

}  // namespace systoll
