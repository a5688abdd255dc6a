#include "base/error.h"
#include "base/time_range.h"

namespace systoll {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

// The zone is given as a rule, so that no database of zones is needed.
class Calendar : public testing::Test {
protected:
    void SetUp() override {
        setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
        tzset();
    }
    void TearDown() override {
        unsetenv("TZ");
        tzset();
    }

    static std::string meaning_of(const char* typed) {
        return rfc3339_text(TimePoint::parse(typed).within(kHistory));
    }

    // Until noon on 2026-12-24.
    static constexpr UnixRange kHistory{1'797'850'800 * kSecond, 1'798'110'000 * kSecond};
};

TEST_F(Calendar, TimesReadAsPeopleTypeThem) {
    for (const char* typed :
         {"03:00", "3:00", " 03:00:00 ", "3am", "3:00 AM", "2026-12-24 03:00", "2026/12/24 3:00",
          "2026-12-24T03:00:00+01:00", "2026-12-24t02:00:00z", "2026-12-23 21:00 -0500",
          "02:00 UTC", "2026-12-24 03:00:00 CET", "9h ago"})
        EXPECT_EQ(meaning_of(typed), "2026-12-24T03:00:00.000+01:00") << typed;
    EXPECT_EQ(meaning_of("11:30pm"), "2026-12-23T23:30:00.000+01:00");
    EXPECT_EQ(meaning_of("2026-07-01"), "2026-07-01T00:00:00.000+02:00");
    EXPECT_EQ(meaning_of("2026-12-24T02:00:00.25Z"), "2026-12-24T03:00:00.250+01:00");
    EXPECT_EQ(meaning_of("90s"), "2026-12-21T12:01:30.000+01:00");
    for (const char* typed :
         {"25:00", "03:00 PST", "2026-02-30 03:00", "12/24/2026", "03:", "1969-01-01"})
        EXPECT_THROW(meaning_of(typed), Error) << typed;
}

TEST_F(Calendar, SummerTimeIsNeverGuessed) {
    EXPECT_THAT([] { meaning_of("2026-10-25 02:30"); },
                ThrowsMessage<Error>(HasSubstr("came twice")));
    EXPECT_THAT([] { meaning_of("2026-03-29 02:30"); },
                ThrowsMessage<Error>(HasSubstr("never showed")));
    EXPECT_EQ(meaning_of("2026-10-25 02:30 CEST"), "2026-10-25T02:30:00.000+02:00");
}

TEST_F(Calendar, ASpanMayCrossMidnight) {
    const auto text_of = [](const TimeRange& typed) {
        const UnixRange range = typed.within(kHistory);
        return range_text(range.from_ns, range.to_ns);
    };
    EXPECT_EQ(text_of({TimePoint::parse("23:50"), TimePoint::parse("00:10")}),
              "2026-12-23 23:50:00 to 2026-12-24 00:10:00 CET (+01:00)");
    EXPECT_EQ(text_of({.last_ns = 10 * kMinute}), "2026-12-24 11:50:00 to 12:00:00 CET (+01:00)");
}

}  // namespace
}  // namespace systoll
