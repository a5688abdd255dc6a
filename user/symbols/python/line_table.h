// The three encodings of a code object's line numbers.
#pragma once

#include <cstdint>
#include <string_view>

namespace systoll {

// `offset` is the instruction's, in bytes. 0 if it has no line. The table may be anything.
std::uint32_t python_line_at(std::string_view table, int minor_version, std::int64_t first_line,
                             std::uint64_t offset);

}  // namespace systoll
