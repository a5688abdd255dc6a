// `systoll trial`.
#pragma once

#include "run/output.h"
#include "run/session.h"
#include "trial/progress.h"

namespace systoll {

struct TrialResult;

struct DelayTrial {
    static constexpr std::uint64_t kLongestDose = 20 * kMicrosecond;
    static constexpr std::size_t kMostDoses = 5;

    SessionOptions session;
    std::vector<WhatIf> doses;  // each a change, or another host's crossing
    ProgressChoice progress;
    std::uint64_t duration_ns = 10 * kSecond;
    std::uint64_t turn_ns = 25 * kMillisecond;
    double most_loss_pct = 100.0 / 3;
    OutputOptions output;
    bool html = false;

    // Returns the exit status.
    int run(const Argv& command);

private:
    void check(const Argv& command) const;
    [[nodiscard]] std::vector<double> delays_ns(double own_crossing_ns) const;
    Watch::Event try_on(const Probes& probes, Watch& watch, const Interval& survey,
                        TrialResult& result) const;
};

}  // namespace systoll
