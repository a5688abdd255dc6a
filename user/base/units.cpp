#include "base/units.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <initializer_list>
#include <optional>

#include "base/error.h"
#include "base/text.h"

namespace systoll {
namespace {

struct Unit {
    std::string_view suffix;
    double scale;
};
using Units = std::initializer_list<Unit>;

constexpr double kLargest = 9e18;

std::optional<double> scaled(std::string_view text, Units units) {
    double value = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
    if (error != std::errc() || !std::isfinite(value) || std::signbit(value)) return std::nullopt;
    const std::string_view suffix = trim(std::string_view(end, text.end()));
    for (const Unit& unit : units) {
        if (unit.suffix == suffix && value * unit.scale < kLargest) return value * unit.scale;
    }
    return std::nullopt;
}

constexpr Units kTimeUnits = {{"", 1e9},     {"ns", 1},     {"us", 1e3},   {"µs", 1e3},
                              {"ms", 1e6},   {"s", 1e9},    {"sec", 1e9},  {"m", 60e9},
                              {"min", 60e9}, {"h", 3600e9}, {"d", 86400e9}};

// As in "1h30m". Every part needs its unit: "1h30" could end in minutes or in seconds.
std::optional<double> sum_of_times(std::string_view text) {
    constexpr std::string_view kDigits = "0123456789.";
    double total = 0;
    do {
        const std::size_t unit = text.find_first_not_of(kDigits);
        const std::string_view part = text.substr(0, text.find_first_of(kDigits, unit));
        const std::optional<double> ns = scaled(part, kTimeUnits);
        if (!ns || trim(part).size() <= unit) return std::nullopt;
        total += *ns;
        text.remove_prefix(part.size());
    } while (!text.empty());
    return total < kLargest ? std::optional(total) : std::nullopt;
}

double require(std::optional<double> value, std::string_view text, const char* kind,
               const char* examples) {
    if (!value)
        throw Error::usage(fmt::format("'{}' is not {}", text, kind),
                           fmt::format("write it like {}", examples));
    return *value;
}

std::uint64_t rounded(double value) {
    return static_cast<std::uint64_t>(std::llround(value));
}

std::string three_digits(double value) {
    const double size = std::abs(value);
    return fmt::format("{:.{}f}", value, size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2);
}

// Uses the first unit in which the value stays under 1000. The first unit has no decimals.
std::string in_units(double value, Units units) {
    if (std::abs(value) < 999.5) return fmt::format("{:.0f}{}", value, units.begin()->suffix);
    const Unit* unit = std::find_if(units.begin(), units.end() - 1, [&](const Unit& u) {
        return std::abs(value) / u.scale < 999.5;
    });
    return three_digits(value / unit->scale).append(unit->suffix);
}

}  // namespace

std::uint64_t parse_time_ns(std::string_view text) {
    const std::string plain = lowercase(trim(text));
    const std::optional<double> single = scaled(plain, kTimeUnits);
    return rounded(require(single ? single : sum_of_times(plain), text, "a time",
                           "2, 2s, 500ms, 1.5m or 1h30m"));
}

std::uint64_t parse_bytes(std::string_view text) {
    std::string plain = lowercase(trim(text));
    if (plain.ends_with('b')) plain.pop_back();
    const Units units = {{"", 1},        {"k", 0x1p10},  {"ki", 0x1p10},
                         {"m", 0x1p20},  {"mi", 0x1p20}, {"g", 0x1p30},
                         {"gi", 0x1p30}, {"t", 0x1p40},  {"ti", 0x1p40}};
    return rounded(require(scaled(plain, units), text, "a size", "4096, 4k, 4KiB or 1.5G"));
}

std::uint64_t parse_count(std::string_view text) {
    auto value = scaled(lowercase(trim(text)), {{"", 1}, {"k", 1e3}, {"m", 1e6}, {"g", 1e9}});
    if (value && std::abs(*value - std::round(*value)) > 1e-3) value.reset();
    return rounded(require(value, text, "a whole number", "8, 1000 or 10k"));
}

double parse_percent(std::string_view text) {
    return require(scaled(trim(text), {{"", 1}, {"%", 1}}), text, "a percentage", "1%, 0.5% or 5");
}

bool parse_switch(std::string_view text) {
    if (text != "0" && text != "1") throw Error::usage(fmt::format("'{}' is not 0 or 1", text));
    return text == "1";
}

std::string format_time(double ns) {
    if (ns == 0) return "0";
    return in_units(ns,
                    {{"ns", 1}, {"us", 1e3}, {"ms", 1e6}, {"s", 1e9}, {"m", 60e9}, {"h", 3600e9}});
}

std::string format_bytes(double bytes) {
    if (bytes == 0) return "0";
    return in_units(
        bytes,
        {{"B", 1}, {"K", 0x1p10}, {"M", 0x1p20}, {"G", 0x1p30}, {"T", 0x1p40}, {"P", 0x1p50}});
}

std::string format_count(double count) {
    if (std::abs(count) < 10 && count != std::round(count)) return three_digits(count);
    if (std::abs(count) < 99999.5) return fmt::format("{:.0f}", count);
    return in_units(count, {{"", 1}, {"k", 1e3}, {"M", 1e6}, {"G", 1e9}, {"T", 1e12}});
}

std::string format_percent(double percent) {
    if (percent > 0 && percent < 0.05) return "<0.1%";
    return fmt::format("{:.{}f}%", percent, std::abs(percent) >= 99.95 ? 0 : 1);
}

std::string format_exact(std::uint64_t count) {
    std::string digits = std::to_string(count);
    for (std::size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, ",");
    return digits;
}

std::string plural(std::uint64_t count, std::string_view one, std::string_view many) {
    if (count == 1) return fmt::format("1 {}", one);
    return fmt::format("{} {}{}", format_exact(count), many.empty() ? one : many,
                       many.empty() ? "s" : "");
}

std::uint64_t host_page_bytes() {
    static const std::uint64_t bytes = sysconf(_SC_PAGESIZE);
    return bytes;
}

}  // namespace systoll
