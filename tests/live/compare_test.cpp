// compare, of commands and of recordings.
#include <filesystem>

#include "../support/page_cache.h"
#include "../support/tracing.h"

namespace systoll::test {
namespace {

using testing::AllOf;

std::string calls(int count) {
    return workload_path() + " calls " + std::to_string(count);
}

TEST(Compare, TheSameCommandTwiceGivesNoEvidence) {
    // One comparison in twenty may be wrong by design, so only three in a row count against it.
    Json result;
    for (int attempt = 0; attempt < 3 && result["verdict"] != "no-evidence"; attempt++)
        result =
            systoll_json({"compare", "--runs", "4", "--run", calls(5000), "--run", calls(5000)});
    EXPECT_TRUE(has(result, {{"verdict", "no-evidence"}, {"evidence", "run"}}));
    const Json wall = one_with(result.at("rows"), {{"metric", "wall_time"}});
    EXPECT_TRUE(between(1, wall.at("low"), wall.at("high")));
    EXPECT_GT(wall.at("more_needed"), 0);
}

// Three runs a side can be too few to rule out luck.
TEST(Compare, TwiceTheSyscallsIsDifferentAndNamed) {
    const Scratch scratch;
    const Outcome outcome =
        run(systoll({"compare", "--runs", "5", "--keep", scratch.path(), "--fail-on-regression",
                     "--run", calls(5000), "--run", calls(10'000)}));
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err, HasSubstr("regression: getppid calls"));
    EXPECT_THAT(text_row(outcome.out.substr(outcome.out.find("METRIC")), "getppid"),
                testing::IsSupersetOf({"0.50", "different"}));
    EXPECT_TRUE(fits_terminal(outcome.out));

    const Json folders = systoll_json({"compare", scratch.path("a"), scratch.path("b")});
    EXPECT_EQ(folders.at("verdict"), "different");
    EXPECT_EQ(folders.at("sides").at(1).at("runs"), 5);
    const Json single =
        systoll_json({"compare", scratch.path("a/0001.gz"), scratch.path("b/0001.gz")});
    EXPECT_EQ(single.at("verdict"), "too-few-runs");
    EXPECT_TRUE(has(one_with(single.at("rows"), {{"metric", "calls"}, {"name", "getppid"}}),
                    {{"relative_speed", 0.5}, {"low", nullptr}}));
}

TEST(Compare, CopiesCountOnceAndOtherFilesAreSkipped) {
    const Scratch scratch;
    for (const char* side : {"a", "b"}) {
        const std::string folder = scratch.path(side);
        std::filesystem::create_directory(folder);
        run_checked(systoll({"record", "-o", folder + "/run.gz", "--", "true"}));
        run_checked({"gunzip", "-k", folder + "/run.gz"});
        write_file(folder + "/README.txt", "Before the upgrade.\n");
    }
    const Outcome outcome =
        run_checked(systoll({"compare", "--json", scratch.path("a"), scratch.path("b")}));
    const Json result = Json::parse(outcome.out);
    EXPECT_EQ(result.at("verdict"), "too-few-runs");
    EXPECT_EQ(result.at("sides").at(0).at("runs"), 1);
    EXPECT_THAT(outcome.err, AllOf(HasSubstr("counts once"), HasSubstr("README.txt")));
}

TEST(Compare, TimingAloneNeedsNoPrivilegeAndAFailingCommandIsNamed) {
    const Scratch scratch;
    const Argv untraced = launcher_as_nobody(scratch, "-all") +
                          Argv{"compare", "--no-trace", "--runs", "5", "--json"};
    const Json result =
        Json::parse(run_checked(untraced + Argv{"--run", "sleep 0.2", "--run", "sleep 0.02"}).out);
    EXPECT_TRUE(between(one_with(result.at("rows"), {{"metric", "wall_time"}}).at("relative_speed"),
                        3, 10));
    EXPECT_THAT(run(untraced + Argv{"--run", "true", "--run", "exit 3"}).err,
                HasSubstr("'exit 3' ended with status 3"));
}

TEST(Compare, ARunThatOutlastedItsTraceIsRefused) {
    const Scratch scratch;
    run_checked(
        systoll({"record", "-o", scratch.path("part"), "-d", "50ms", "--", "sleep", "0.5"}));
    EXPECT_THAT(run(systoll({"compare", scratch.path("part"), scratch.path("part")})).err,
                HasSubstr("did not finish"));
}

}  // namespace
}  // namespace systoll::test
