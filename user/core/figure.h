// A figure, and how it is written for people.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace systoll {

// Absent when it is unknown or does not apply.
using Figure = std::optional<double>;

enum class Unit : std::uint8_t {
    kCount,
    kRate,
    kBytes,
    kCachedBytes,  // which JSON gives in pages
    kTime,
    kPercent,
    kError,  // a percentage, shown from 100% up as the factor by which the truth may be higher
};

// Absent if `whole` is zero.
inline Figure ratio(double scale, std::uint64_t part, std::uint64_t whole) {
    return whole > 0 ? Figure(scale * static_cast<double>(part) / static_cast<double>(whole))
                     : std::nullopt;
}

inline Figure in_bytes(Figure pages, std::uint64_t page_bytes) {
    return pages ? Figure(*pages * static_cast<double>(page_bytes)) : std::nullopt;
}

Figure whole(Figure figure);

// "-" for an absent figure.
std::string format_figure(Figure figure, Unit unit);
std::string time_text(Figure ns);
std::string percent_text(Figure percent);

struct NamedCount {
    std::string name;
    std::uint64_t count = 0;
};

}  // namespace systoll
