#include "trial/result.h"

#include <fmt/core.h>

#include "base/units.h"

namespace systoll {
namespace {

// Two figures agree if they are within this many points, or this share of the prediction.
constexpr double kAgreeingPoints = 2;
constexpr double kAgreeingShare = 0.2;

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

std::string why_less(const Effect& effect, const Costs& total) {
    const double fewer = 1 - (effect.with.calls / effect.with.progress) /
                                 (effect.without.calls / effect.without.progress);
    if (fewer > kAgreeingShare / 2)
        return fmt::format(
            "when it is slowed it makes {} fewer calls for the same work, by batching or by "
            "polling less",
            format_percent(100 * fewer));
    const double cpu_ns = total.cpu_ns.value_or(0);
    const double held_up_ns = total.account.value_or(Account{}).held_up_ns;
    if (held_up_ns > cpu_ns)
        return fmt::format(
            "it is held up for {} of its active time, and the delay does not lengthen that",
            format_percent(100 * held_up_ns / (held_up_ns + cpu_ns)));
    return "its CPU time is not all that limits it; its clients, a timer or another thread set the "
           "pace";
}

std::string explain(const DoseResult& result, const Costs& total) {
    if (!result.slowdown) return {};
    if (!result.predicted_pct)
        return "--what-if predicts nothing here, since the targets' CPU time is not known.";
    const double predicted = *result.predicted_pct;
    const double slack = std::max(kAgreeingPoints, kAgreeingShare * predicted);
    if (100 * result.slowdown->high < predicted - slack)
        return fmt::format("That is less than predicted: {}.", why_less(result.effect, total));
    if (100 * result.slowdown->low > predicted + slack)
        return "That is more than predicted: the calls are made by the thread that others wait "
               "for, or while a lock is held.";
    if (predicted < kAgreeingPoints)
        return "That agrees with the prediction: its calls are too few for this delay to matter.";
    if (result.slowdown->low <= 0) return "The interval holds both the prediction and no change.";
    return "That agrees with the prediction: the CPU time that its calls take sets its pace.";
}

}  // namespace

Figure TrialResult::needed_ns() const {
    const Effect& effect = doses.back().effect;
    if (effect.longer <= 1) return std::nullopt;
    return std::ceil(effect.longer * real(duration_ns) / 1e9) * 1e9;
}

void add_effects(TrialResult& result, const std::vector<Dose>& doses, const Turns& turns,
                 const StandingCost& standing, const Interval& survey) {
    result.rounds = turns.rounds().size();
    result.spoiled_rounds = turns.spoiled_rounds();
    result.crossing_ns = survey.calibration.crossing_ns;
    const Figure pct_for_each_ns = survey.total.slowdown_pct(false);
    std::vector<DosePoint> points;
    for (std::size_t i = 1; i < doses.size(); i++) {
        DoseResult dose{doses[i], effect_of(turns.rounds(), i), std::nullopt, std::nullopt,
                        std::nullopt};
        result.standing_ns = standing_ns_of(dose.effect.without, standing);
        if (pct_for_each_ns) dose.predicted_pct = *pct_for_each_ns * dose.dose.added_ns;
        if (turns.knows_cpu()) dose.cpu_change_pct = cpu_change_pct(dose.effect, standing);
        if (dose.effect.measured) {
            dose.slowdown =
                without_probes(*dose.effect.measured, dose.dose.added_ns, result.standing_ns);
            points.push_back({dose.dose.added_ns, *dose.slowdown});
        }
        result.doses.push_back(dose);
    }
    if (points.size() > 1) result.slope = slope_of(points);
    result.explanation = explain(result.doses.back(), survey.total);
}

}  // namespace systoll
