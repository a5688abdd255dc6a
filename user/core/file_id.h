#pragma once

#include <compare>
#include <cstdint>

namespace systoll {

struct FileId {
    std::uint64_t inode = 0;
    std::uint32_t device = 0;
    std::uint32_t generation = 0;

    auto operator<=>(const FileId&) const = default;
};

}  // namespace systoll
