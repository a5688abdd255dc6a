// The data that gen io writes. It depends only on the offset, so any block can be checked at any
// time, and a file that begins with it is known to be one of ours.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

namespace systoll {

void fill_pattern(std::span<char> data, std::uint64_t offset);
// The offset in the file of the first byte that differs.
std::optional<std::uint64_t> find_damage(std::span<const char> data, std::uint64_t offset);

}  // namespace systoll
