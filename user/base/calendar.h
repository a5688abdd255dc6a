// Times on the wall clock, as people type and read them. They are in ns since 1970, and in the
// local zone unless they name another.
#pragma once

#include <cstdint>
#include <ctime>
#include <optional>
#include <string>
#include <string_view>

namespace systoll {

// To the nearest second. `format` is strftime's.
std::string clock_text(std::uint64_t unix_ns, const char* format = "%F %T");
// With milliseconds.
std::string rfc3339_text(std::uint64_t unix_ns);
// "UTC", or "CET (+01:00)".
std::string zone_text(std::uint64_t unix_ns);
// "2026-12-24 03:00:00 to 03:05:00 UTC".
std::string range_text(std::uint64_t from_unix_ns, std::uint64_t to_unix_ns);
// "250ms", "10s", "1m", "2h5m".
std::string length_text(std::uint64_t ns);
// How far the local zone is ahead of UTC.
long zone_offset_s(std::uint64_t unix_ns);

// "03:00", "3pm", "yesterday 03:00:15", "2026-12-24 03:00" or RFC 3339.
class ClockTime {
public:
    // Whether it is meant as one, and not as a length of time.
    static bool resembles(std::string_view text);
    // Throws a usage Error.
    explicit ClockTime(std::string_view text);

    // These choose the day if it has none. They throw if summer time skips or repeats it.
    [[nodiscard]] std::uint64_t last_before(std::uint64_t unix_ns) const;
    [[nodiscard]] std::uint64_t first_after(std::uint64_t unix_ns) const;

private:
    const char* read_date(const char* text);
    const char* read_time(const char* text);
    const char* read_zone(const char* text);
    [[nodiscard]] std::uint64_t near(std::uint64_t unix_ns, int direction) const;
    [[nodiscard]] std::time_t seconds_of(const std::tm& wanted) const;

    std::string text_;
    std::tm parts_{};
    bool has_date_ = false;
    std::uint64_t fraction_ns_ = 0;
    std::optional<long> offset_s_;
    std::optional<bool> is_summer_;  // if the local zone is named
};

}  // namespace systoll
