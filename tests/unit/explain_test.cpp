// What compare says has changed. `make soak-deploys` has real servers.
#include "compare/explain.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "compare/comparison_text.h"
#include "compare/matching.h"
#include "service.h"

namespace systoll {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::IsEmpty;

Side side_of(const Sample& sample) {
    return {"side", {summarise({}, sample, std::nullopt)}};
}

Comparison after(Service b, const Service& a = {}) {
    b.start = 1;
    return compare({side_of(service_sample(a, 10)), side_of(service_sample(b, 10))}, 1);
}

std::vector<Explanation> changes_after(const Service& b, const Service& a = {}) {
    return after(b, a).explained.explanations;
}

TEST(Explanations, AreNoneAfterARestartOnAHostThatDrifts) {
    std::mt19937 random(1);
    const auto drift = [&] { return std::uniform_real_distribution(0.8, 1.3)(random); };
    for (int run = 0; run < 20; run++)
        EXPECT_THAT(
            changes_after(
                {.rate = 100 * drift(), .computing_ns = 1e6 * drift(), .query_ns = 3e5 * drift()}),
            IsEmpty());
}

TEST(Explanations, PutMoreRoundTripsAboveTheLoadThatTheyMake) {
    const std::vector<Explanation> changes = changes_after({.round_trips = 21});
    ASSERT_EQ(changes.size(), 2);
    EXPECT_THAT(
        changes[0].text,
        AllOf(testing::StartsWith("app: p50 "),
              HasSubstr("21 round trips to db at 127.0.0.1:5001 for each request, from 1.")));
    EXPECT_EQ(changes[0].object, "127.0.0.1:5001");
    EXPECT_EQ(changes[0].per, "request");
    EXPECT_NEAR(changes[0].ns[1] - changes[0].ns[0], 20 * 3e5, 1e4);
    EXPECT_TRUE(changes[1].program == "db" && changes[1].kind == "load" && changes[1].is_effect);
}

TEST(Explanations, PutASlowerPeerAboveWhatWaitsForIt) {
    const std::vector<Explanation> changes = changes_after({.query_ns = 3e6});
    ASSERT_EQ(changes.size(), 2);
    EXPECT_TRUE(changes[0].program == "db" && !changes[0].is_effect);
    EXPECT_TRUE(changes[1].program == "app" && changes[1].is_effect);
}

TEST(Explanations, NameTheFunctionThatGrewAndNotItsCaller) {
    EXPECT_EQ(changes_after({.computing_ns = 3e6}).at(0).code, "render < main");
    EXPECT_EQ(changes_after({}, {.computing_ns = 3e6}).at(0).code, "render < main");
}

TEST(Explanations, CallMoreTrafficLoadThoughEachRequestsShareOfTheBackgroundFalls) {
    const std::vector<Explanation> changes =
        changes_after({.rate = 400, .background_ns = 2e8}, {.background_ns = 2e8});
    EXPECT_THAT(changes, AllOf(testing::SizeIs(2),
                               testing::Each(testing::Field(&Explanation::kind, "load"))));
}

TEST(Explanations, DoNotCallItLessLoadWhenClientsWaitForASlowerServer) {
    const Explanation first =
        changes_after({.rate = 300, .computing_ns = 2.3e6}, {.rate = 600}).at(0);
    EXPECT_TRUE(first.program == "app" && first.kind == "cost") << first.text;
}

TEST(Explanations, SeeASlowerFunctionThoughTrafficFell) {
    EXPECT_EQ(changes_after({.rate = 40, .computing_ns = 2.4e6}).at(0).code, "render < main");
}

TEST(Explanations, NameADearerCrossing) {
    const Service chatty{.round_trips = 500, .query_ns = 1000};
    Service dearer = chatty;
    dearer.crossing_ns = 2000;
    EXPECT_THAT(changes_after(dearer, chatty).at(0).text,
                HasSubstr("Crossing into the kernel is dearer: 2.00us a call, from 200ns"));
}

TEST(Explanations, HaveANewNeighbour) {
    Sample crowded = service_sample({}, 10);
    add_process(crowded, 9, "backup", 9 * kSecond);
    crowded.duration_ns = 10 * kSecond;
    EXPECT_EQ(explain({side_of(service_sample({}, 10)), side_of(crowded)}).explanations.at(0).text,
              "backup: It is new or was idle, and is active for 900ms a second.");
}

TEST(Explanations, UseOnlyWhatBothSidesHave) {
    Sample old = service_sample({}, 10);
    old.of<RequestSample>().data.reset();
    old.of<ObjectSample>().data.reset();
    old.of<WaitSample>().data.reset();
    EXPECT_THAT(explain({side_of(old), side_of(service_sample({}, 10))}).explanations, IsEmpty());
    EXPECT_EQ(explain({side_of(old), side_of(service_sample({.computing_ns = 3e6}, 10))})
                  .explanations.at(0)
                  .per,
              "second");
}

TEST(Explanations, LeadAShortReportThatSaysWhatElseDiffers) {
    const std::string text =
        comparison_text(after({.computing_ns = 4e6,
                               .round_trips = 9,
                               .query_ns = 1e6,
                               .setup = {true, 2000, 1, "cpu.max 50000 100000"}},
                              {.setup = {true, 1000, 1, ""}}),
                        {200});
    EXPECT_LE(std::ranges::count(text, '\n'), 30);
    EXPECT_THAT(text,
                AllOf(HasSubstr("\n\napp: p50"), HasSubstr("the binary of app. A: 1,000 bytes"),
                      HasSubstr("the limits of app. A: none. B: cpu.max 50000 100000."),
                      testing::Not(HasSubstr("METRIC"))));
}

TEST(Matching, JoinsTheOldAndNewOfARollingDeployButNoStrangers) {
    const auto program = [](const char* name) { return names_of(ProgramCosts{name, "", {}}); };
    const auto keys =
        pair_up({{{program("java app-1.4.jar"), program("apache2")},
                  {program("java app-1.4.jar"), program("java app-1.15.jar"), program("k3s")}}});
    EXPECT_EQ(keys.at(program("java app-1.4.jar")), keys.at(program("java app-1.15.jar")));
    EXPECT_NE(keys.at(program("apache2")), keys.at(program("k3s")));
}

TEST(Matching, PairsByTheMostExactNameThatIsLeft) {
    const auto peer = [](const char* name) { return names_of(Object{"tcp", name, "peer"}, ""); };
    const auto file = [](const char* name) { return names_of(Object{"file", name, ""}, ""); };
    const auto keys =
        pair_up({{{peer("10.0.0.1:5432"), peer("10.0.0.2:6379"), file("/srv/r41/app-1.log")},
                  {peer("10.0.0.9:5432"), peer("10.0.0.2:6379"), peer("10.0.0.2:80"),
                   file("/srv/r42/app-2.log")}}});
    EXPECT_EQ(keys.at(peer("10.0.0.1:5432")), keys.at(peer("10.0.0.9:5432")));
    EXPECT_EQ(keys.at(file("/srv/r41/app-1.log")), keys.at(file("/srv/r42/app-2.log")));
    EXPECT_NE(keys.at(peer("10.0.0.2:80")), keys.at(peer("10.0.0.2:6379")));
}

}  // namespace
}  // namespace systoll
