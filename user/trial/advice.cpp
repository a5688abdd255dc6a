#include "trial/advice.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/calendar.h"
#include "base/units.h"

namespace systoll {
namespace {

// Two figures agree if they are within this many points, or this share of the prediction.
constexpr double kAgreeingPoints = 2;
constexpr double kAgreeingShare = 0.2;

constexpr const char* kPredictionIsOff =
    "the prediction rests on the first half second alone, and on an estimate of what tracing cost "
    "in it";

bool has_several_threads(const Interval& survey) {
    std::ptrdiff_t threads = 0;
    for (const ProcessRow& process : survey.processes) {
        threads += std::ranges::count_if(process.threads, [](const TaskRow& thread) {
            return thread.costs.calls() > 0 || thread.costs.cpu_ns > 0;
        });
    }
    return threads > 1;
}

// If so, nothing but its CPU time is needed to explain the slowdown.
bool cpu_changed_as_much(const DoseResult& result, const Slowdown& slowdown) {
    const double slack = std::max(kAgreeingPoints, kAgreeingShare * 100 * slowdown.value);
    return result.cpu_change_pct && *result.cpu_change_pct >= 100 * slowdown.low - slack &&
           *result.cpu_change_pct <= 100 * slowdown.high + slack;
}

std::string why_less(const DoseResult& result, const Slowdown& slowdown, const Interval& survey) {
    const Effect& effect = result.effect;
    const double fewer = 1 - (effect.with.calls / effect.with.progress) /
                                 (effect.without.calls / effect.without.progress);
    if (fewer > kAgreeingShare / 2)
        return fmt::format(
            "when it is slowed it makes {} fewer calls for the same work, by batching or by "
            "polling less",
            format_percent(100 * fewer));
    const double cpu_ns = survey.total.cpu_ns.value_or(0);
    const double held_up_ns = survey.total.account.value_or(AccountSums{}).held_up_ns;
    if (held_up_ns > cpu_ns)
        return fmt::format(
            "it is held up for {} of its active time, and the delay does not lengthen that",
            format_percent(100 * held_up_ns / (held_up_ns + cpu_ns)));
    const bool is_threaded = has_several_threads(survey);
    const bool never_rests = cpu_ns > (1 - kAgreeingShare) * real(survey.duration_ns);
    if (cpu_changed_as_much(result, slowdown) || (never_rests && !is_threaded))
        return kPredictionIsOff;
    return fmt::format(
        "its CPU time is not all that limits it; {} set the pace",
        is_threaded ? "its clients, a timer or another thread" : "its clients or a timer");
}

std::string why_more(const DoseResult& result, const Slowdown& slowdown, const Interval& survey) {
    if (!has_several_threads(survey) || cpu_changed_as_much(result, slowdown))
        return kPredictionIsOff;
    return "the calls may be made by a thread that others wait for, or while a lock is held";
}

bool made_no_progress(const TrialResult& result) {
    return result.rounds > 0 && result.doses.back().effect.without.steps == 0;
}

}  // namespace

std::string explanation_of(const DoseResult& result, const Interval& survey) {
    if (!result.slowdown) return {};
    if (!result.predicted_pct)
        return "--what-if predicts nothing here, since the targets' CPU time is not known.";
    const Slowdown& slowdown = *result.slowdown;
    const double predicted = *result.predicted_pct;
    const double slack = std::max(kAgreeingPoints, kAgreeingShare * predicted);
    if (100 * slowdown.high < predicted - slack)
        return fmt::format("That is less than predicted: {}.", why_less(result, slowdown, survey));
    if (100 * slowdown.low > predicted + slack)
        return fmt::format("That is more than predicted: {}.", why_more(result, slowdown, survey));
    if (predicted < kAgreeingPoints)
        return "That agrees with the prediction: its calls are too few for this delay to matter.";
    if (slowdown.low <= 0) return "The interval holds both the prediction and no change.";
    return "That agrees with the prediction: the CPU time that its calls take sets its pace.";
}

std::string shortage_of(const TrialResult& result) {
    if (result.doses.back().slowdown) return {};
    if (made_no_progress(result)) return "There was no progress, in " + result.progress + '.';
    if (result.rounds >= kFewestRounds)
        return "There was too little progress to tell, in " + result.progress + '.';
    return fmt::format("A figure needs {} rounds of turns, and this trial had {}{}.", kFewestRounds,
                       result.rounds, result.spoiled_text());
}

std::string advice_on(const TrialResult& result) {
    const DoseResult& last = result.doses.back();
    if (last.effect.longer <= 1) return {};
    const std::string goal = last.slowdown ? "For a closer figure" : "For a figure";
    if (result.stop == TrialStop::kLoss) return goal + ", lower --add or raise --max-loss.";
    if (const Figure needed = result.needed_ns()) {
        // Without a round, nothing is known of its rate of progress.
        const std::string length =
            length_text(scaled(1, *needed)) + (result.rounds == 0 ? " or more" : "");
        if (result.stop == TrialStop::kTargetsEnded)
            return fmt::format("{}, keep the targets running and give -d {}.", goal, length);
        return fmt::format("{}, give -d {}.", goal, length);
    }
    const std::string limit = length_text(kLongestTrial);
    if (last.slowdown)
        return fmt::format(
            "A close figure would take more than the {} that a trial may last. Try again under a "
            "steadier load.",
            limit);
    const std::uint64_t longest_turn_s =
        kLongestTrial / (kSpare * kFewestRounds * (result.doses.size() + 1)) / kSecond;
    if (!made_no_progress(result) && result.turn_ns > longest_turn_s * kSecond)
        return fmt::format("{}, give -d {} and --turn {}s or less.", goal, limit, longest_turn_s);
    return "Try again under more load, or choose another measure with --progress.";
}

}  // namespace systoll
