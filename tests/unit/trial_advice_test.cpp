// What a trial says of its figure, and what it tells the user to do.
#include <regex>

#include "base/units.h"
#include "samples.h"
#include "trial/advice.h"

namespace systoll {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

// A program that is on a CPU for a quarter of the time.
Interval survey_of(std::uint32_t threads) {
    Sample sample;
    ProcessSample& process = add_process(sample, 7, "server", kSecond / 2);
    for (std::uint32_t i = 0; i < threads; i++) {
        process.rows[kRead].merge(timed_calls(100, 1000));
        process.threads[{7 + i, 1}].rows[kRead] = timed_calls(100, 1000);
    }
    return make_interval(sample, {.filter = {}, .by_thread = true});
}

// The prediction is 50%.
std::string explanation(std::uint32_t threads, double slowdown, Figure cpu_change_pct) {
    const Turn turn{0.02, false, 1000, 1000, 1000};
    return explanation_of({{},
                           {turn, turn, std::nullopt},
                           Slowdown{slowdown, slowdown - 0.01, slowdown + 0.01},
                           cpu_change_pct,
                           50},
                          survey_of(threads));
}

TEST(TrialAdvice, OnlyAProgramWithSeveralThreadsHearsOfThreadsAndLocks) {
    for (const double slowdown : {0.0, 2.0}) {
        for (const Figure cpu_change_pct : {Figure(), Figure(50)}) {
            EXPECT_THAT(explanation(1, slowdown, cpu_change_pct),
                        testing::AllOf(HasSubstr("than predicted"),
                                       testing::Not(ContainsRegex("thread|lock"))));
            EXPECT_THAT(explanation(2, slowdown, cpu_change_pct), HasSubstr("thread"));
        }
        EXPECT_THAT(explanation(2, slowdown, 100 * slowdown), HasSubstr("the prediction rests on"));
    }
}

// Of a steady program, for as many rounds as fit.
TrialResult trial_of(std::uint64_t duration_ns, std::uint64_t turn_ns, double steps_a_second) {
    TrialResult result;
    result.turn_ns = turn_ns;
    result.duration_ns = duration_ns;
    result.rounds = duration_ns / (2 * turn_ns);
    const Turn turn{0.8 * real(turn_ns) / 1e9, false, steps_a_second, steps_a_second};
    const Effect effect = effect_of(std::vector(result.rounds, Round(2, turn)), 1);
    result.doses.push_back({{}, effect, effect.measured, std::nullopt, std::nullopt});
    return result;
}

std::optional<std::uint64_t> advised(const std::string& advice, const std::string& flag) {
    std::smatch found;
    if (!std::regex_search(advice, found, std::regex(flag + " ([0-9a-z]+)"))) return std::nullopt;
    return parse_time_ns(found.str(1));
}

TEST(TrialAdvice, AnAdvisedLengthIsAllowedAndGivesAFigure) {
    for (const std::uint64_t turn_ns : {25 * kMillisecond, kSecond, 15 * kSecond, kMinute}) {
        for (const std::uint64_t turns : {1, 2, 6}) {
            for (const double rate : {10.0, 1e5}) {
                const std::string advice = advice_on(trial_of(turns * turn_ns, turn_ns, rate));
                SCOPED_TRACE(advice);
                const std::uint64_t length_ns = advised(advice, "-d").value();
                EXPECT_LE(length_ns, kLongestTrial);
                const TrialResult next =
                    trial_of(length_ns, advised(advice, "--turn").value_or(turn_ns), rate);
                EXPECT_GE(next.rounds, kFewestRounds);
                // One turn is no round, and tells nothing of the rate.
                EXPECT_TRUE(next.doses[0].slowdown || (turns == 1 && advice.ends_with("or more.")));
            }
        }
    }
}

TEST(TrialAdvice, NoLengthIsAdvisedWhereNoneWouldDo) {
    TrialResult rough = trial_of(kMinute, kSecond, 1e5);
    rough.doses[0].effect.longer = 13;
    TrialResult dear = trial_of(kMinute, kSecond, 1e5);
    dear.doses[0].effect.longer = 2;
    dear.stop = TrialStop::kLoss;
    for (const auto& [result, remedy] : {std::pair(rough, "steadier load"),
                                         {dear, "--max-loss"},
                                         {trial_of(kMinute, kSecond, 0.1), "more load"},
                                         {trial_of(kSecond, 25 * kMillisecond, 0), "--progress"}}) {
        EXPECT_FALSE(result.needed_ns());
        EXPECT_THAT(trial_text(result, 1000), HasSubstr(remedy));
    }
}

}  // namespace
}  // namespace systoll
