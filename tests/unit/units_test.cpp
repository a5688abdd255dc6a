#include "base/units.h"

#include <gtest/gtest.h>

#include "base/error.h"

namespace systoll {
namespace {

TEST(Units, TimesAreTakenAsTyped) {
    EXPECT_EQ(parse_time_ns("2"), 2'000'000'000U);
    EXPECT_EQ(parse_time_ns("2s"), 2'000'000'000U);
    EXPECT_EQ(parse_time_ns("500ms"), 500'000'000U);
    EXPECT_EQ(parse_time_ns("1.5m"), 90'000'000'000U);
    EXPECT_EQ(parse_time_ns(" .5 S "), 500'000'000U);
    EXPECT_EQ(parse_time_ns("1m30s"), 90'000'000'000U);
    EXPECT_EQ(parse_time_ns("1h 30m"), 5'400'000'000'000U);
}

TEST(Units, SizesArePowersOfTwo) {
    for (const char* text : {"4096", "4k", "4K", "4KiB", "4kb", "4 KB"})
        EXPECT_EQ(parse_bytes(text), 4096U) << text;
    EXPECT_EQ(parse_bytes("1.5G"), 3U << 29);
}

TEST(Units, CountsArePowersOfTen) {
    EXPECT_EQ(parse_count("10k"), 10'000U);
    EXPECT_EQ(parse_count("1.5M"), 1'500'000U);
    EXPECT_THROW(parse_count("1.5"), Error);
}

TEST(Units, NonsenseIsAUsageError) {
    for (const char* text : {"", "s", "-1", "1x", "nan", "inf", "1e30", "1,5", "0x10", "1h30"}) {
        try {
            parse_time_ns(text);
            ADD_FAILURE() << "accepted '" << text << "'";
        } catch (const Error& error) {
            EXPECT_EQ(error.status(), kExitUsage);
            EXPECT_FALSE(error.remedy().empty());
        }
    }
}

TEST(Units, RoundingCarriesIntoTheNextUnit) {
    EXPECT_EQ(format_time(999.4), "999ns");
    EXPECT_EQ(format_time(999.6), "1.00us");
    EXPECT_EQ(format_time(99'960), "100us");
    EXPECT_EQ(format_bytes(1023), "1.00K");
    EXPECT_EQ(format_count(99'999), "99999");
    EXPECT_EQ(format_count(999'999), "1.00M");
    EXPECT_EQ(format_exact(1'234'567), "1,234,567");
    EXPECT_EQ(format_percent(0.01), "<0.1%");
}

TEST(Units, TimesFitSixColumns) {
    for (std::uint64_t ns = 1; ns < 3'000'000'000'000'000; ns += ns / 7 + 1) {
        EXPECT_LE(format_time(static_cast<double>(ns)).size(), 6U) << ns;
    }
}

}  // namespace
}  // namespace systoll
