#include "gen/option_value.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>

#include "base/error.h"
#include "base/fd.h"
#include "base/text.h"
#include "base/units.h"

namespace systoll {
namespace {

constexpr std::uint64_t kLargest = std::uint64_t{1} << 62;

// The lowest limit of this process's cgroup and its ancestors, v1 or v2, or else physical memory.
std::uint64_t usable_memory() {
    std::uint64_t bytes = static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES)) * host_page_bytes();
    for (const std::string& line : split(read_file("/proc/self/cgroup").value_or(""), "\n")) {
        const std::size_t colon = line.find(":/");
        if (colon == std::string::npos) continue;
        const bool unified = line.starts_with("0::");
        if (!unified && line.rfind("memory", colon) == std::string::npos) continue;
        for (std::string path = line.substr(colon + 1);; path.erase(path.rfind('/'))) {
            const std::string file =
                unified ? "/sys/fs/cgroup" + path + "/memory.max"
                        : "/sys/fs/cgroup/memory" + path + "/memory.limit_in_bytes";
            bytes = std::min(bytes, to_number(read_line(file)).value_or(bytes));
            if (path.empty()) break;
        }
    }
    return bytes;
}

// A whole number, in decimal or as 0x..., and the lower-case suffix after it.
std::optional<std::pair<std::uint64_t, std::string>> whole_number(const std::string& text) {
    const std::string plain = lowercase(text);
    const bool is_hex = plain.starts_with("0x");
    std::uint64_t value = 0;
    const char* const last = plain.data() + plain.size();
    const auto [end, error] =
        std::from_chars(plain.data() + (is_hex ? 2 : 0), last, value, is_hex ? 16 : 10);
    if (error != std::errc()) return std::nullopt;
    return std::pair(value, std::string(end, last));
}

// In fio, k and kB are 1024, and KiB is 1000.
std::optional<std::uint64_t> fio_number(const std::string& text) {
    auto number = whole_number(text);
    if (!number) return std::nullopt;
    auto& [value, suffix] = *number;
    if (suffix.empty() || suffix == "b") return value;
    const std::size_t power = std::string_view("kmgtp").find(suffix[0]);
    const std::string rest = suffix.substr(1);
    if (power == std::string::npos || (!rest.empty() && rest != "b" && rest != "i" && rest != "ib"))
        return std::nullopt;
    for (std::size_t i = 0; i <= power; i++) {
        if (value > kLargest / 1024) return std::nullopt;
        value *= rest == "ib" ? 1000 : 1024;
    }
    return value;
}

}  // namespace

OptionValue OptionValue::with(std::string_view text) const {
    return {std::string(trim(text)), notes_};
}

const std::string& OptionValue::text() const {
    if (!text_ || text_->empty()) throw Error::usage("it needs a value");
    return *text_;
}

bool OptionValue::flag() const {
    if (!text_) return true;
    const std::string plain = lowercase(text());
    const bool is_on = plain == "true" || plain == "on" || plain == "yes";
    return is_on || (plain != "false" && plain != "off" && plain != "no" && parse_switch(plain));
}

std::uint64_t OptionValue::number() const {
    if (const std::optional<std::uint64_t> value = fio_number(text())) return *value;
    throw Error::usage(fmt::format("'{}' is not a whole number with one of fio's suffixes", text()),
                       "write it like 1536M");
}

std::uint64_t OptionValue::count(std::uint64_t least, std::uint64_t most) const {
    const std::uint64_t value = number();
    if (value >= least && value <= most) return value;
    throw Error::usage(fmt::format("'{}' is out of range", text()),
                       value < least ? fmt::format("give at least {}", least)
                                     : fmt::format("give at most {}", most));
}

std::uint64_t OptionValue::bytes() const {
    const std::uint64_t value = number();
    if (value > kLargest / kMostJobs)
        throw Error::usage(fmt::format("'{}' is too large", text()), "give at most 1024T");
    return value;
}

Extent OptionValue::extent() const {
    const std::string plain = lowercase(text());
    if (plain.ends_with('%')) return {with(plain.substr(0, plain.size() - 1)).count(0, 100), true};
    if (!plain.ends_with("xram")) return {bytes()};
    double times = 0;
    const char* end = plain.data() + plain.size() - 4;
    if (std::from_chars(plain.data(), end, times).ptr != end || !(times > 0 && times <= 1000)) {
        throw Error::usage(fmt::format("'{}' is not a multiple of memory", text()),
                           "write it like 10xram or 0.5xram");
    }
    return {static_cast<std::uint64_t>(times * static_cast<double>(usable_memory()))};
}

std::uint64_t OptionValue::time_ns(std::uint64_t bare_ns) const {
    constexpr std::uint64_t kLongest = 3650 * kDay;
    constexpr std::array<std::pair<std::string_view, std::uint64_t>, 8> kUnits{
        {{"us", kMicrosecond},
         {"usec", kMicrosecond},
         {"ms", kMillisecond},
         {"msec", kMillisecond},
         {"s", kSecond},
         {"m", kMinute},
         {"h", kHour},
         {"d", kDay}}};
    if (const auto number = whole_number(text())) {
        const auto& [value, suffix] = *number;
        const auto* unit =
            std::ranges::find(kUnits, suffix, [](const auto& each) { return each.first; });
        const std::uint64_t unit_ns = suffix.empty()         ? bare_ns
                                      : unit != kUnits.end() ? unit->second
                                                             : 0;
        if (unit_ns > 0 && value <= kLongest / unit_ns) return value * unit_ns;
    }
    throw Error::usage(fmt::format("'{}' is not a time as fio reads them", text()),
                       "give a whole number of us, ms, s, m, h or d");
}

std::vector<std::string> OptionValue::paths() const {
    const std::string& list = text();
    std::vector<std::string> paths(1);
    for (std::size_t i = 0; i < list.size(); i++) {
        if (list[i] == ':') {
            paths.emplace_back();
        } else {
            paths.back() += list.compare(i, 2, "\\:") == 0 ? list[++i] : list[i];
        }
    }
    if (std::ranges::count(paths, "") > 0) throw Error::usage("a path is empty");
    return paths;
}

std::vector<OptionValue> OptionValue::parts(std::string_view separators) const {
    std::vector<OptionValue> values;
    for (const std::string& part : split(text(), separators)) values.push_back(with(part));
    if (values.empty()) throw Error::usage("it needs a value");
    return values;
}

// A third is for trims, which are never made.
ByDirection<std::optional<OptionValue>> OptionValue::by_direction() const {
    const auto present = [&](std::string_view part) {
        return trim(part).empty() ? std::nullopt : std::optional(with(part));
    };
    const std::string_view all = text();
    const std::size_t comma = all.find(',');
    const std::string_view rest = comma == std::string::npos ? all : all.substr(comma + 1);
    return {present(all.substr(0, comma)), present(rest.substr(0, rest.find(',')))};
}

}  // namespace systoll
