// A trial's figures and sentences, ready for any output.
#pragma once

#include <string>
#include <vector>

#include "trial/progress.h"
#include "trial/turns.h"

namespace systoll {

struct DoseResult {
    Dose dose;
    Effect effect;
    std::optional<Slowdown> slowdown;  // without the probes
    Figure cpu_change_pct;             // for each unit of progress
    Figure predicted_pct;              // by --what-if
};

struct TrialResult {
    std::string progress;
    const char* unit = "";
    std::uint64_t duration_ns = 0;
    std::uint64_t turn_ns = 0;
    std::uint64_t rounds = 0;
    std::uint64_t spoiled_rounds = 0;
    std::string stopped;  // why, if it was before its time
    double crossing_ns = 0;
    double standing_ns = 0;         // for each call
    std::vector<DoseResult> doses;  // the largest last
    std::optional<Slowdown> slope;  // for each ns
    std::string explanation;        // of the largest

    // How long it would have to run for a figure, or for a close one. Absent if it has that.
    [[nodiscard]] Figure needed_ns() const;
};

// The survey's --what-if is for 1 ns.
void add_effects(TrialResult& result, const std::vector<Dose>& doses, const Turns& turns,
                 const StandingCost& standing, const Interval& survey);

std::string trial_text(const TrialResult& result, std::size_t width);
std::string trial_json(const TrialResult& result);
std::string trial_html(const TrialResult& result);

}  // namespace systoll
