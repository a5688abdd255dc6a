#include "trial/result.h"

#include <fmt/core.h>

#include "trial/advice.h"

namespace systoll {
namespace {

double standing_ns_of(const Turn& turn, const StandingCost& standing) {
    return standing.call_ns + (turn.calls > 0 ? standing.lookup_ns * turn.lookups / turn.calls : 0);
}

Figure cpu_change_pct(const Effect& effect, const StandingCost& standing) {
    const auto cpu_for_each = [&](const Turn& turn) {
        return (turn.cpu_ns - turn.calls * standing_ns_of(turn, standing)) / turn.progress;
    };
    if (!effect.measured || cpu_for_each(effect.without) <= 0) return std::nullopt;
    return 100 * (cpu_for_each(effect.with) / cpu_for_each(effect.without) - 1);
}

}  // namespace

Figure TrialResult::needed_ns() const {
    const Effect& effect = doses.back().effect;
    if (effect.longer <= 1 || stop == TrialStop::kLoss) return std::nullopt;
    if (rounds > 0 && effect.without.steps == 0) return std::nullopt;
    const double so_far_ns = real(rounds > 0 ? duration_ns : turn_ns * (doses.size() + 1));
    const double ns = std::ceil(effect.longer * so_far_ns / 1e9) * 1e9;
    return ns <= real(kLongestTrial) ? Figure(ns) : std::nullopt;
}

std::string TrialResult::spoiled_text() const {
    if (spoiled_rounds == 0) return {};
    return fmt::format("; {} more {} lost while systoll was held up", spoiled_rounds,
                       spoiled_rounds == 1 ? "was" : "were");
}

void add_effects(TrialResult& result, const std::vector<Dose>& doses, const Turns& turns,
                 const StandingCost& standing, const Interval& survey) {
    result.rounds = turns.rounds().size();
    result.spoiled_rounds = turns.spoiled_rounds();
    result.crossing_ns = survey.calibration.crossing_ns;
    const Figure pct_for_each_ns = survey.total.slowdown_pct(false);
    if (result.no_cpu == nullptr && !turns.knows_cpu())
        result.no_cpu = "the targets are too many or too short-lived to follow";
    std::vector<DosePoint> points;
    for (std::size_t i = 1; i < doses.size(); i++) {
        DoseResult dose{doses[i], effect_of(turns.rounds(), i), std::nullopt, std::nullopt,
                        std::nullopt};
        result.standing_ns = standing_ns_of(dose.effect.without, standing);
        if (pct_for_each_ns) dose.predicted_pct = *pct_for_each_ns * dose.dose.added_ns;
        if (result.no_cpu == nullptr) dose.cpu_change_pct = cpu_change_pct(dose.effect, standing);
        if (dose.effect.measured) {
            dose.slowdown =
                without_probes(*dose.effect.measured, dose.dose.added_ns, result.standing_ns);
            points.push_back({dose.dose.added_ns, *dose.slowdown});
        }
        result.doses.push_back(dose);
    }
    if (points.size() > 1) result.slope = slope_of(points);
    result.explanation = explanation_of(result.doses.back(), survey);
}

}  // namespace systoll
