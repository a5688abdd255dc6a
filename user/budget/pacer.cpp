#include "budget/pacer.h"

#include <algorithm>
#include <utility>

#include "base/clock.h"

namespace systoll {
namespace {

constexpr double kShortestWindowNs = kMillisecond;
constexpr double kLongestWindowNs = 120 * kMillisecond;
constexpr double kShortestGapNs = 40 * kMillisecond;
// Short windows often miss a bursty load, so one that was seen is remembered for a while.
constexpr std::uint64_t kPeakHoldNs = kSecond;
constexpr double kPeakFade = 0.25;
// Shares of the budget. The rest is a margin for what the probes' calibration leaves out.
constexpr double kSpentShare = 0.9;
constexpr double kLeastWindowShare = 0.15;
constexpr double kQuietShare = 0.7;
constexpr double kSteadyOverNs = kSecond;
constexpr double kGapsToRepay = 4;
// More is let go, or a pause by a hypervisor would stop the windows for minutes.
constexpr double kMostOwedForNs = 2 * kSecond;

}  // namespace

void Pacer::start(std::uint64_t now_ns, double share) {
    // The load may have begun only just now.
    peak_share_ = std::clamp(2 * share, 4 * budget_, std::max(0.5, 4 * budget_));
    peak_at_ns_ = noted_at_ns_ = now_ns;
    debt_ns_ = steady_share_ = window_ns_ = 0;
    gap_ns_ = kShortestGapNs;
    quiet_windows_ = 0;
}

void Pacer::note(const Cost& cost) {
    const auto length = static_cast<double>(cost.length_ns);
    const double share = static_cast<double>(cost.probe_ns) / length;
    if (share >= peak_share_ / 2) {
        peak_share_ = std::max(share, (share + peak_share_) / 2);
        peak_at_ns_ = cost.end_ns;
    } else if (cost.end_ns >= peak_at_ns_ + kPeakHoldNs) {
        peak_share_ = std::max(share, peak_share_ * kPeakFade);
    }
    // A slow attach does not make the next window long.
    const auto attach = static_cast<double>(cost.attach_ns);
    attach_ns_ = std::min(attach, 4 * planned_probe_ns());
    const bool quiet = length >= kLongestWindowNs * 0.9 && share < kQuietShare * budget_;
    quiet_windows_ = quiet ? quiet_windows_ + 1 : 0;

    // A gap pays for the window before it, and for a part of any debt. That comes from bursts, from
    // detaching, and from gaps that were short by chance.
    const double allowed = kSpentShare * budget_;
    const auto elapsed_ns =
        static_cast<double>(cost.end_ns - std::exchange(noted_at_ns_, cost.end_ns));
    window_ns_ = static_cast<double>(cost.probe_ns) + attach;
    debt_ns_ = std::clamp(debt_ns_ + static_cast<double>(cost.spent_ns) - allowed * elapsed_ns, 0.0,
                          kMostOwedForNs * budget_);
    steady_share_ +=
        std::min(1.0, elapsed_ns / kSteadyOverNs) * (cost.steady_share - steady_share_);
    const double left = std::max(kLeastWindowShare * budget_, allowed - steady_share_);
    const double paid_ns = std::min(window_ns_, 6 * planned_probe_ns()) + debt_ns_ / kGapsToRepay;
    const double cycle_ns =
        std::max(paid_ns / left, static_cast<double>(cost.harvest_ns) / budget_);
    gap_ns_ = std::max(kShortestGapNs, cycle_ns - length);
}

void Pacer::note_drop() {
    steady_share_ = 0;
    gap_ns_ = std::clamp(window_ns_ / budget_, kShortestGapNs, std::max(kShortestGapNs, gap_ns_));
}

// A debt of one window is what random gaps bring. Windows keep their least share regardless.
bool Pacer::is_overdrawn(std::uint64_t now_ns, double spent_ns) const {
    const auto elapsed_ns = static_cast<double>(now_ns - noted_at_ns_);
    return debt_ns_ + spent_ns - kSpentShare * budget_ * elapsed_ns > window_ns_ &&
           kLeastWindowShare * budget_ * elapsed_ns < window_ns_;
}

std::uint64_t Pacer::jitter(double mean_ns) {
    return static_cast<std::uint64_t>(mean_ns * std::uniform_real_distribution(0.5, 1.5)(random_));
}

int Pacer::pick(const std::vector<double>& weights) {
    std::vector<double> squares = weights;
    for (double& weight : squares) weight *= weight;
    return std::discrete_distribution(squares.begin(), squares.end())(random_);
}

// Windows differ more than the moments within one do, so many short ones beat a few long ones.
double Pacer::planned_probe_ns() const {
    // A load that is light enough to stay attached for must also reach the longest window.
    return std::max(
        {attach_ns_ / 2, 0.6 * kShortestWindowNs, kQuietShare * budget_ * kLongestWindowNs});
}

std::uint64_t Pacer::length_ns() const {
    return static_cast<std::uint64_t>(std::clamp(planned_probe_ns() / std::max(peak_share_, 1e-6),
                                                 kShortestWindowNs, kLongestWindowNs));
}

std::uint64_t Pacer::allowance_ns() const {
    return static_cast<std::uint64_t>(2 * planned_probe_ns());
}

}  // namespace systoll
