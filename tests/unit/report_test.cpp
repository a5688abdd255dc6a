#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "render/json.h"
#include "render/text.h"
#include "service.h"

namespace systoll {
namespace {

using testing::HasSubstr;

Interval crowded_interval() {
    Sample sample;
    for (std::uint32_t pid = 4'194'000; pid < 4'194'020; pid++) {
        ProcessSample& process =
            add_process(sample, pid, "\x1b[31m日本語\n\"<b>\xe6", 999'000'000'000);
        Tally& tally = process.rows[make_call(CALL_ABI_I386, 404 + pid % 20)] =
            timed_calls(12'345, 123'456'789, 1'234'567);
        tally.sums[SUM_ERRORS] = 9000;
        for (std::uint32_t code = 1; code < 9; code++)
            tally.cells.push_back({CELL_ERRNO + code, 1000});
    }
    sample.processes[{}].rows[kRead] = timed_calls(5, 1000);
    sample.losses[LOSS_NO_PROCESS_ROW] = 5;
    return make_interval(sample, {});
}

TEST(Report, TextFitsItsWidthAndIsInert) {
    for (const std::size_t width : {80, 100, 140, 200}) {
        for (const std::string& line : split(interval_text(crowded_interval(), {width, 0}), "\n")) {
            EXPECT_LE(display_width(line), width) << line;
            EXPECT_EQ(line, printable(line));
        }
    }
}

TEST(Report, TextAccountsForHiddenRowsAndLosses) {
    const std::string text = interval_text(crowded_interval(), {80, 19});
    EXPECT_THAT(text, HasSubstr("and 2 more: 12,350 calls"));
    EXPECT_THAT(text, HasSubstr("Lost: 5 calls and events counted under (overflow)"));
}

TEST(Report, RoutineErrorsAndIdleWaitsAreOnlyInFull) {
    const auto text_with = [](std::uint32_t error, bool full) {
        Sample sample = service_sample({}, 5);
        Tally& reads = sample.processes.begin()->second.rows[kRead] = timed_calls(900, 500);
        reads.sums[SUM_ERRORS] = 800;
        reads.cells.push_back({CELL_ERRNO + error, 800});
        return interval_text(make_interval(sample, {}), {.width = 200, .full = full});
    };
    EXPECT_THAT(
        text_with(EAGAIN, false),
        testing::AllOf(Not(HasSubstr("EAGAIN")), Not(HasSubstr(" WAIT ")), HasSubstr(" HELD ")));
    EXPECT_THAT(text_with(EAGAIN, true),
                testing::AllOf(HasSubstr("800 EAGAIN"), HasSubstr(" WAIT ")));
    EXPECT_THAT(text_with(EBADF, false), HasSubstr("800 EBADF"));
}

TEST(Report, JsonUsesNullForWhatIsUnknown) {
    const auto json = nlohmann::json::parse(interval_json(crowded_interval()));
    const auto& overflow = json["processes"].back();
    EXPECT_EQ(overflow["comm"], "(overflow)");
    EXPECT_TRUE(overflow.at("pid").is_null());
    EXPECT_TRUE(overflow.at("toll_pct").is_null());
    EXPECT_EQ(json["lost"]["total"], 5);
    EXPECT_EQ(json["syscalls"][0]["errnos"]["ENOENT"], 1000);
}

}  // namespace
}  // namespace systoll
