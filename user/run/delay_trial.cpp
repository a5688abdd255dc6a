#include "run/delay_trial.h"

#include <fmt/core.h>
#include <unistd.h>

#include "base/calendar.h"
#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "trace/use_reader.h"
#include "trial/result.h"

namespace systoll {
namespace {

// An ordinary trace comes first, to choose the measure of progress and to make the prediction.
constexpr std::uint64_t kSurvey = 500 * kMillisecond;
constexpr std::size_t kRoundsBetweenChecks = 4;
constexpr const char* kNameTargets =
    "name a program with -p, --comm, --container, --pod, --unit, --cgroup or -- CMD";

Error refusal_of_init() {
    return Error::usage("trial never slows pid 1, which is among the targets", kNameTargets);
}

std::string plan_text(const std::vector<double>& delays_ns, const Interval& survey,
                      std::uint64_t duration_ns) {
    std::vector<std::string> delays;
    std::ranges::transform(delays_ns, std::back_inserter(delays), format_time);
    const std::string who = survey.programs.size() == 1 ? survey.programs[0].text()
                                                        : plural(survey.programs.size(), "program");
    return fmt::format("adding {} to each call of {}, in turns, for {}", join(delays, " or "), who,
                       length_text(duration_ns));
}

}  // namespace

void DelayTrial::check(const Argv& command) const {
    const Targets& targets = session.targets;
    if (doses.empty())
        throw Error::usage("trial needs a delay",
                           "write --add 200ns, or --add and a saved calibration");
    if (doses.size() > kMostDoses)
        throw Error::usage(fmt::format("trial takes at most {} doses", kMostDoses));
    if (!targets.names_any() && command.empty())
        throw Error::usage("trial slows its targets, so it never takes the whole host",
                           kNameTargets);
    if (std::ranges::count(targets.pids, 1) + std::ranges::count(targets.tids, 1) > 0)
        throw refusal_of_init();
    if (duration_ns > kLongestTrial)
        throw Error::usage("a trial lasts at most " + length_text(kLongestTrial),
                           "give a shorter -d");
    if (turn_ns * (doses.size() + 1) > duration_ns)
        throw Error::usage("the trial is too short for one turn of each dose",
                           "raise -d, or lower --turn");
    for (const WhatIf& dose : doses) {
        if (dose.is_change && dose.crossing_ns > real(kLongestDose))
            throw Error::usage("a dose is at most " + format_time(kLongestDose),
                               "give a shorter --add; a bare number is seconds");
    }
}

std::vector<double> DelayTrial::delays_ns(double own_crossing_ns) const {
    std::vector<double> delays;
    for (const WhatIf& dose : doses) {
        const double ns =
            delays.emplace_back(dose.crossing_ns - (dose.is_change ? 0 : own_crossing_ns));
        if (ns >= 0 && ns <= real(kLongestDose)) continue;
        throw Error(
            fmt::format("the saved crossing is {} and this host's {}, and a dose is from 0 to {}",
                        format_time(dose.crossing_ns), format_time(own_crossing_ns),
                        format_time(kLongestDose)),
            "give several doses, as in --add 200ns,400ns, and it is extrapolated");
    }
    std::ranges::sort(delays);
    return delays;
}

Watch::Event DelayTrial::try_on(const Probes& probes, Watch& watch, const Interval& survey,
                                TrialResult& result) const {
    if (std::ranges::any_of(survey.processes, [](const ProcessRow& row) { return row.id.id == 1; }))
        throw refusal_of_init();
    const std::vector<double> delays = delays_ns(survey.calibration.crossing_ns);
    const ProgressMeasure measure = choose_progress(survey, progress, [&](const Object& object) {
        return probes.uses().ids_of(object).size() <= MOST_PROGRESS_OBJECTS / 2;
    });
    notify(plan_text(delays, survey, duration_ns) + "; progress is " + measure.name);
    DelayProbes delay(probes, measure.plan);
    std::vector<Dose> measured(1);
    for (const double ns : delays) measured.push_back(delay.measure_dose(ns));

    Watch::Event event = Watch::Event::kDeadline;
    Turns turns(delay, measured, turn_ns, survey, [&](std::uint64_t deadline_ns) {
        return (event = watch.wait_until(deadline_ns)) == Watch::Event::kDeadline;
    });
    const std::uint64_t start_ns = now_ns();
    while (now_ns() < start_ns + duration_ns && turns.take_round()) {
        if (turns.rounds().size() % kRoundsBetweenChecks != 0 ||
            100 * least_loss(turns.rounds()) <= most_loss_pct)
            continue;
        result.stop = TrialStop::kLoss;
        break;
    }
    delay.apply({});
    if (event == Watch::Event::kSignal) result.stop = TrialStop::kSignal;
    if (event == Watch::Event::kAllExited) result.stop = TrialStop::kTargetsEnded;
    result.most_loss_pct = most_loss_pct;
    result.progress = measure.name;
    result.unit = measure.unit;
    result.duration_ns = now_ns() - start_ns;
    result.turn_ns = turn_ns;
    if (!session.targets.tids.empty()) result.no_cpu = "it is read for whole processes, not for -t";
    add_effects(result, measured, turns, delay.standing_cost(), survey);
    return event;
}

int DelayTrial::run(const Argv& command) {
    check(command);
    if (html && output.json) throw Error::usage("--html cannot go with --json");
    session.duration_ns = kSurvey;
    session.targets.page_cache = session.targets.traps = false;
    session.quiet = true;
    Session trace(session, command);
    Output out(output.path, command.empty() ? STDOUT_FILENO : STDERR_FILENO);
    Interval survey;
    TrialResult result;
    Session::Hooks hooks{[&](const Sample& sample) {
        survey = make_interval(
            sample, {.filter = {}, .sort = "cpu", .by_thread = true, .what_if = WhatIf{1, true}});
        return true;
    }};
    hooks.then = [&](const Probes& probes, Watch& watch) {
        return try_on(probes, watch, survey, result);
    };
    hooks.ended = [&](bool whole) {
        if (whole && result.doses.empty())
            notify("the trial ended before its first turn; the targets must run for a few seconds");
        if (!whole || result.doses.empty()) return;
        out.write(html          ? trial_html(result)
                  : output.json ? trial_json(result)
                                : trial_text(result, out.width()));
    };
    const int status = trace.run(true, hooks);
    return status == kExitSuccess && result.doses.empty() ? kExitFailure : status;
}

}  // namespace systoll
