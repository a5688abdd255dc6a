#include "symbols/python/line_table.h"

#include <algorithm>

namespace systoll {
namespace {

// Pairs of a step in bytes and a step in lines. In 3.9 the line changes after those bytes, and in
// 3.10 before them.
std::int64_t line_in_pairs(std::string_view table, bool line_comes_first, std::int64_t line,
                           std::uint64_t offset) {
    constexpr std::int8_t kNoLine = -128;
    for (std::uint64_t end = 0; table.size() >= 2; table.remove_prefix(2)) {
        const auto step = static_cast<std::int8_t>(table[1]);
        end += static_cast<std::uint8_t>(table[0]);
        const bool has_no_line = line_comes_first && step == kNoLine;
        if (offset < end) return has_no_line ? 0 : line + (line_comes_first ? step : 0);
        line += has_no_line ? 0 : step;
    }
    return line_comes_first ? 0 : line;
}

// Six bits to a byte, the lowest first, and the sign in the lowest bit of all.
std::int64_t signed_varint(std::string_view bytes) {
    std::int64_t value = 0;
    for (std::size_t i = 0; i < std::min<std::size_t>(bytes.size(), 6); i++) {
        value |= std::int64_t{bytes[i] & 63} << 6 * i;
        if ((bytes[i] & 64) == 0) break;
    }
    return (value & 1) != 0 ? -(value >> 1) : value >> 1;
}

// Only an entry's first byte has its high bit set. That has its form, and how many instructions of
// two bytes it covers.
std::int64_t line_in_locations(std::string_view table, std::int64_t line, std::uint64_t offset) {
    enum { kOneLine = 10, kNoColumns = 13, kNoLocation = 15 };
    std::uint64_t end = 0;
    for (std::size_t i = 0; i < table.size(); i++) {
        const auto byte = static_cast<std::uint8_t>(table[i]);
        if (byte < 0x80) continue;
        const int form = byte >> 3 & 15;
        if (form >= kOneLine && form < kNoColumns) line += form - kOneLine;
        if (form >= kNoColumns && form < kNoLocation) line += signed_varint(table.substr(i + 1));
        end += 2 * ((byte & 7U) + 1);
        if (offset < end) return form == kNoLocation ? 0 : line;
    }
    return 0;
}

}  // namespace

std::uint32_t python_line_at(std::string_view table, int minor_version, std::int64_t first_line,
                             std::uint64_t offset) {
    const std::int64_t line = minor_version >= 11
                                  ? line_in_locations(table, first_line, offset)
                                  : line_in_pairs(table, minor_version == 10, first_line, offset);
    return line > 0 && line <= UINT32_MAX ? static_cast<std::uint32_t>(line) : 0;
}

}  // namespace systoll
