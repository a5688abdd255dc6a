#include "base/calendar.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <set>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "base/units.h"

namespace systoll {
namespace {

constexpr int kLastYear = 2200;

std::time_t whole_seconds(std::uint64_t unix_ns) {
    return static_cast<std::time_t>(unix_ns / kSecond);
}

std::tm local_parts(std::time_t seconds) {
    std::tm parts{};
    localtime_r(&seconds, &parts);
    return parts;
}

std::string formatted(const std::tm& parts, const char* format) {
    std::array<char, 64> text{};
    return {text.data(), std::strftime(text.data(), text.size(), format, &parts)};
}

std::string offset_text(const std::tm& parts) {
    return formatted(parts, "%z").insert(3, ":");
}

// As if they were in UTC, so that they can be compared and added to.
std::time_t flat_seconds(std::tm parts) {
    return timegm(&parts);
}

std::tm flat_parts(std::time_t seconds) {
    std::tm parts{};
    gmtime_r(&seconds, &parts);
    return parts;
}

bool skip(const char*& text, std::string_view word) {
    text += std::strspn(text, " ,");
    const bool found = std::string_view(text).starts_with(word);
    if (found) text += word.size();
    return found;
}

}  // namespace

std::string clock_text(std::uint64_t unix_ns, const char* format) {
    return formatted(local_parts(whole_seconds(unix_ns + kSecond / 2)), format);
}

std::string rfc3339_text(std::uint64_t unix_ns) {
    const std::tm parts = local_parts(whole_seconds(unix_ns));
    return fmt::format("{}.{:03}{}", formatted(parts, "%FT%T"), unix_ns % kSecond / kMillisecond,
                       offset_text(parts));
}

long zone_offset_s(std::uint64_t unix_ns) {
    return local_parts(whole_seconds(unix_ns)).tm_gmtoff;
}

std::string zone_text(std::uint64_t unix_ns) {
    const std::tm parts = local_parts(whole_seconds(unix_ns));
    const std::string name = formatted(parts, "%Z");
    return name == "UTC" && parts.tm_gmtoff == 0 ? name
                                                 : fmt::format("{} ({})", name, offset_text(parts));
}

std::string range_text(std::uint64_t from_unix_ns, std::uint64_t to_unix_ns) {
    const bool same_day = clock_text(from_unix_ns, "%F") == clock_text(to_unix_ns, "%F");
    const std::string zone = zone_text(to_unix_ns);
    return fmt::format("{}{} to {} {}", clock_text(from_unix_ns),
                       zone_text(from_unix_ns) == zone ? "" : ' ' + zone_text(from_unix_ns),
                       clock_text(to_unix_ns, same_day ? "%T" : "%F %T"), zone);
}

std::string length_text(std::uint64_t ns) {
    if (ns < 995 * kMillisecond) return fmt::format("{}ms", (ns + kMillisecond / 2) / kMillisecond);
    constexpr std::array<std::pair<std::uint64_t, char>, 4> kUnits{
        {{kDay, 'd'}, {kHour, 'h'}, {kMinute, 'm'}, {kSecond, 's'}}};
    ns += kSecond / 2;
    std::string text;
    for (int parts = 0; const auto& [unit_ns, suffix] : kUnits) {
        if (ns >= unit_ns) text += std::to_string(ns / unit_ns) + suffix;
        if (!text.empty() && ++parts == 2) break;
        ns %= unit_ns;
    }
    return text;
}

bool ClockTime::resembles(std::string_view text) {
    const std::string plain = lowercase(trim(text));
    return plain.find_first_of(":/") != std::string::npos || std::ranges::count(plain, '-') > 1 ||
           plain.starts_with("yesterday") || plain.starts_with("today") || plain.ends_with("am") ||
           plain.ends_with("pm");
}

ClockTime::ClockTime(std::string_view text) : text_(trim(text)) {
    const std::string plain = lowercase(text_);
    const char* rest = read_date(plain.c_str());
    if (!has_date_ || *rest != '\0') rest = read_time(rest);
    if (rest != nullptr) rest = read_zone(rest);
    if (rest == nullptr || *rest != '\0')
        throw Error::usage(fmt::format("'{}' is not a clock time", text_),
                           "write it like 03:00, 'yesterday 03:00', '2026-12-24 03:00:15' or "
                           "2026-12-24T03:00:00+01:00");
    const int year = parts_.tm_year + 1900;
    if (has_date_ && (year <= 1970 || year > kLastYear ||
                      flat_parts(flat_seconds(parts_)).tm_mon != parts_.tm_mon))
        throw Error::usage(fmt::format("'{}' is on no day that a history can hold", text_),
                           "write the date as YEAR-MONTH-DAY");
}

const char* ClockTime::read_date(const char* text) {
    std::tm date = local_parts(std::time(nullptr));
    if (skip(text, "yesterday")) {
        date = flat_parts(flat_seconds(date) - whole_seconds(kDay));
    } else if (!skip(text, "today")) {
        const char* rest = strptime(text, "%Y-%m-%d", &date);
        if (rest == nullptr) rest = strptime(text, "%Y/%m/%d", &date);
        if (rest == nullptr) return text;
        text = rest;
    }
    has_date_ = true;
    parts_.tm_year = date.tm_year;
    parts_.tm_mon = date.tm_mon;
    parts_.tm_mday = date.tm_mday;
    skip(text, "t");
    return text;
}

const char* ClockTime::read_time(const char* text) {
    for (const char* format : {"%I:%M:%S %p", "%I:%M %p", "%I %p", "%H:%M:%S", "%H:%M"}) {
        std::tm time{};
        const char* rest = strptime(text, format, &time);
        if (rest == nullptr) continue;
        parts_.tm_hour = time.tm_hour;
        parts_.tm_min = time.tm_min;
        parts_.tm_sec = std::min(time.tm_sec, 59);  // a leap second
        if (*rest != '.' || !std::string_view(format).ends_with('S')) return rest;
        const std::size_t digits = std::strspn(rest + 1, "0123456789");
        fraction_ns_ = parse_time_ns("0" + std::string(rest, digits + 1));
        return rest + 1 + digits;
    }
    return nullptr;
}

const char* ClockTime::read_zone(const char* text) {
    if (skip(text, "utc") || skip(text, "gmt") || skip(text, "z")) offset_s_ = 0;
    if (*text == '\0') return text;
    if (std::tm zone{}; const char* rest = strptime(text, "%z", &zone)) {
        offset_s_ = zone.tm_gmtoff;
        return rest;
    }
    tzset();
    for (const bool is_summer : {false, true}) {
        if (lowercase(tzname[is_summer ? 1 : 0]) != text) continue;
        is_summer_ = is_summer;
        return text + std::strlen(text);
    }
    return nullptr;
}

std::time_t ClockTime::seconds_of(const std::tm& wanted) const {
    if (offset_s_) return flat_seconds(wanted) - *offset_s_;
    std::set<std::time_t> meanings;
    for (const bool is_summer : {false, true}) {
        std::tm parts = wanted;
        parts.tm_isdst = is_summer ? 1 : 0;
        const std::time_t seconds = std::mktime(&parts);
        if (flat_seconds(parts) == flat_seconds(wanted) &&
            is_summer_.value_or(is_summer) == is_summer)
            meanings.insert(seconds);
    }
    if (meanings.size() == 1) return *meanings.begin();
    const std::string when = formatted(wanted, "%F %T");
    if (meanings.empty())
        throw Error::usage(fmt::format("the clocks never showed '{}' on {}: summer time began, or "
                                       "the zone had another name",
                                       text_, formatted(wanted, "%F")),
                           "give an offset from UTC, as in '" + when + "+00:00'");
    throw Error::usage(
        fmt::format("{} came twice, as summer time ended", when),
        fmt::format("write '{0}{1}' or '{0}{2}'", when, offset_text(local_parts(*meanings.begin())),
                    offset_text(local_parts(*meanings.rbegin()))));
}

std::uint64_t ClockTime::near(std::uint64_t unix_ns, int direction) const {
    std::time_t flat = flat_seconds(parts_);
    if (!has_date_) {
        const std::time_t day = whole_seconds(kDay);
        const std::time_t now = whole_seconds(unix_ns) + offset_s_.value_or(zone_offset_s(unix_ns));
        flat = now / day * day + parts_.tm_hour * 3600L + parts_.tm_min * 60L + parts_.tm_sec;
        if (direction < 0 ? flat > now : flat <= now) flat += direction * day;
    }
    const std::time_t seconds = std::max<std::time_t>(0, seconds_of(flat_parts(flat)));
    return static_cast<std::uint64_t>(seconds) * kSecond + fraction_ns_;
}

std::uint64_t ClockTime::last_before(std::uint64_t unix_ns) const {
    return near(unix_ns, -1);
}

std::uint64_t ClockTime::first_after(std::uint64_t unix_ns) const {
    return near(unix_ns, 1);
}

}  // namespace systoll
