// A simulated week with a daily rhythm: in its traffic, a weekend, and a job at 02:00.
#include <numbers>
#include <random>

#include "../support/scratch.h"
#include "../support/tracing.h"
#include "../unit/service.h"
#include "base/calendar.h"
#include "history/writer.h"

namespace systoll::test {
namespace {

class Week : public testing::Test {
protected:
    static constexpr std::uint64_t kMondayNs = 1'797'811'200 * kSecond;

    // From `step_ns` on, a request takes a fifth more computing and querying.
    void simulate(std::uint64_t step_ns) const {
        constexpr std::uint64_t kSampleNs = 5 * kMinute;
        RecordingHeader header;
        header.host.page_bytes = kPageBytes;
        HistoryWriter writer(folder_, {.time_ns = 30 * kDay}, header);
        std::mt19937 random(1);
        std::normal_distribution noise(1.0, 0.03);
        for (std::uint64_t ns = 0; ns < 7 * kDay; ns += kSampleNs) {
            const double day = std::sin(2 * std::numbers::pi * real(ns % kDay) / kDay);
            const double stepped =
                1 + 0.2 * std::clamp((real(ns + kSampleNs) - real(step_ns)) / kSampleNs, 0.0, 1.0);
            writer.add(service_sample(
                           {.rate = (ns < 5 * kDay ? 200 : 120) * (1 - 0.8 * day) * noise(random),
                            .computing_ns = 1e6 * stepped * noise(random),
                            .background_ns = ns % kDay / kHour == 2 ? 3e8 : 1e7,
                            .query_ns = 3e5 * stepped * noise(random)},
                           kSampleNs / kSecond),
                       kMondayNs + ns + kSampleNs);
        }
    }

    Scratch scratch_{"/var/tmp"};
    std::string folder_ = scratch_.path("the week");
};

TEST_F(Week, AStepIsFoundWithTheCommandThatShowsWhy) {
    constexpr std::uint64_t kStepNs = 3 * kDay + 14 * kHour + 22 * kMinute;
    simulate(kStepNs);
    const Json steps = systoll_json({"report", folder_}).at("span").at("steps");
    const Json step = one_with(steps, {{"program", "app"}, {"per", "request"}});
    EXPECT_NEAR(real(ClockTime(step.at("at").get<std::string>()).first_after(0)),
                real(kMondayNs + kStepNs), 5.0 * kMinute);
    EXPECT_LE(steps.size(), 2) << steps;
    const std::string shown = run_checked({"sh", "-c",
                                           R"(systoll() { "$0" "$@"; }; )" +
                                               step.at("command").get<std::string>() + " --json",
                                           systoll_path()})
                                  .out;
    EXPECT_TRUE(has(Json::parse(shown).at("explanations").at(0),
                    {{"program", "app"}, {"code", "render < main"}}));
}

TEST_F(Week, TheRhythmIsNoChange) {
    simulate(kNever);
    for (const char* last : {"7d", "1d", "6h"})
        EXPECT_THAT(systoll_json({"report", folder_, "--last", last}).at("span").at("steps"),
                    testing::IsEmpty())
            << last;
    const auto changes_at = [&](std::uint64_t ns) {
        return systoll_json({"compare", folder_, "--from", rfc3339_text(kMondayNs + ns), "--to",
                             rfc3339_text(kMondayNs + ns + kHour)})
            .at("explanations");
    };
    EXPECT_THAT(changes_at(4 * kDay + 2 * kHour), testing::IsEmpty());
    EXPECT_THAT(changes_at(6 * kDay + 12 * kHour), testing::IsEmpty());
    EXPECT_THAT(
        changes_at(5 * kDay + 12 * kHour),
        testing::Each(testing::Truly([](const Json& each) { return each.at("kind") == "load"; })));
}

}  // namespace
}  // namespace systoll::test
