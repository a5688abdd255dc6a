#include "top/alarm.h"

#include <gmock/gmock.h>

namespace systoll {
namespace {

TEST(Alarm, AFindingStaysUntilItHasBeenGoneOrSecondForTenSeconds) {
    const ProcessRow process;
    Alarm alarm;
    std::uint64_t second = 0;
    const auto after = [&](const std::vector<std::string_view>& ids) {
        auto frame = std::make_shared<Frame>();
        frame->elapsed_ns = ++second * kSecond;
        for (const std::string_view id : ids)
            frame->interval.findings.push_back({id, {"app", &process, {&process}}});
        alarm.follow(frame, true);
        return alarm.finding() != nullptr ? alarm.finding()->id : "";
    };
    EXPECT_EQ(after({}), "");
    EXPECT_EQ(after({"small-io"}), "small-io");
    EXPECT_EQ(after({}), "small-io");
    EXPECT_EQ(alarm.age_ns(), kSecond);
    for (int i = 0; i < 8; i++) EXPECT_EQ(after({"busy-poll", "small-io"}), "small-io");
    EXPECT_EQ(after({"busy-poll", "small-io"}), "busy-poll");
    EXPECT_EQ(after({"hung"}), "hung");
    for (int i = 0; i < 9; i++) EXPECT_EQ(after({}), "hung");
    EXPECT_EQ(after({}), "");
}

}  // namespace
}  // namespace systoll
