// Windows that real programs gave, against the calls that those programs really made.
#include "replay.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/quantile.h"
#include "base/text.h"

namespace systoll {
namespace {

struct Outcome {
    double truth;
    double estimate;
    Range range;
};

std::vector<Outcome> outcomes_of(const std::string& workload) {
    std::vector<Outcome> outcomes;
    for (const auto& entry :
         std::filesystem::directory_iterator(SYSTOLL_SOURCE "/tests/fixtures/windows")) {
        std::filesystem::path path = entry.path();
        if (path.extension() != ".gz" || !path.filename().string().starts_with(workload + '-'))
            continue;
        const Interval interval = replay_windows(path);
        const auto truth = nlohmann::json::parse(read_file(path.replace_extension("json")).value());
        for (const SyscallRow& row : interval.syscalls) {
            if (truth.contains(call_name(row.call)))
                outcomes.push_back({truth.at(call_name(row.call)), row.costs.sum(SUM_COUNT),
                                    row.costs.call_range().value()});
        }
    }
    return outcomes;
}

double median_error_pct(const std::vector<Outcome>& outcomes, double factor) {
    std::vector<double> errors;
    errors.reserve(outcomes.size());
    for (const Outcome& each : outcomes)
        errors.push_back(100 * std::abs(factor * each.estimate / each.truth - 1));
    return median(errors);
}

struct Workload {
    const char* name;
    double most_error_pct;
};

class Replay : public testing::TestWithParam<Workload> {};

TEST_P(Replay, TheEstimatesMeetTheirTargetAndOnesATenthOffWouldNot) {
    const auto [name, most_error_pct] = GetParam();
    const std::vector<Outcome> outcomes = outcomes_of(name);
    ASSERT_GE(outcomes.size(), 3);
    EXPECT_LE(median_error_pct(outcomes, 1), most_error_pct);
    const auto holds = [](const Outcome& each) {
        return each.range.low <= each.truth && each.truth <= each.range.high;
    };
    EXPECT_GE(real(std::ranges::count_if(outcomes, holds)), 0.6 * real(outcomes.size()));
    if (most_error_pct >= 10) return;
    EXPECT_GT(median_error_pct(outcomes, 0.9), most_error_pct);
    EXPECT_GT(median_error_pct(outcomes, 1.1), most_error_pct);
}

INSTANTIATE_TEST_SUITE_P(Windows, Replay,
                         testing::Values(Workload{"redis", 2}, Workload{"nginx", 2},
                                         Workload{"postgres", 5}, Workload{"awk", 5},
                                         Workload{"python", 5}, Workload{"light", 5},
                                         Workload{"heavy", 5}, Workload{"rare", 5},
                                         Workload{"forks", 5}, Workload{"bursts", 15},
                                         Workload{"short", 15}, Workload{"long", 15}),
                         [](const auto& each) { return each.param.name; });

}  // namespace
}  // namespace systoll
