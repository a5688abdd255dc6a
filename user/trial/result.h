// A trial's figures and sentences, ready for any output.
#pragma once

#include <string>
#include <vector>

#include "base/clock.h"
#include "trial/progress.h"
#include "trial/turns.h"

namespace systoll {

constexpr std::uint64_t kLongestTrial = 10 * kMinute;

enum class TrialStop : std::uint8_t { kOnTime, kLoss, kSignal, kTargetsEnded };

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
    TrialStop stop = TrialStop::kOnTime;
    double most_loss_pct = 0;
    const char* no_cpu = nullptr;  // why the targets' CPU time cannot be read
    double crossing_ns = 0;
    double standing_ns = 0;         // for each call
    std::vector<DoseResult> doses;  // the largest last
    std::optional<Slowdown> slope;  // for each ns
    std::string explanation;        // of the largest

    // How long it would have to run for a figure, or for a close one. Absent if it has that, or if
    // no trial would go on for so long.
    [[nodiscard]] Figure needed_ns() const;
    // The end of a sentence about its rounds. Empty if none was spoiled.
    [[nodiscard]] std::string spoiled_text() const;
};

// The survey's --what-if is for 1 ns, and it keeps threads apart.
void add_effects(TrialResult& result, const std::vector<Dose>& doses, const Turns& turns,
                 const StandingCost& standing, const Interval& survey);

std::string trial_text(const TrialResult& result, std::size_t width);
std::string trial_json(const TrialResult& result);
std::string trial_html(const TrialResult& result);

}  // namespace systoll
