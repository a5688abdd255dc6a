// The mappings of a process, from /proc.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/fd.h"

namespace systoll {

struct MappedArea {
    std::uint64_t start = 0;
    std::uint64_t end = 0;
    std::uint64_t offset = 0;
    std::uint64_t inode = 0;
    std::string path;  // empty unless a file backs it

    [[nodiscard]] bool holds(std::uint64_t address) const { return address - start < end - start; }
};

// In order of their addresses. Empty if the process has gone.
std::vector<MappedArea> areas_of(std::uint32_t pid);
// Through the process, which reaches into containers and to deleted files.
Fd open_area(std::uint32_t pid, const MappedArea& area);
// The path may be anyone's, so nothing is opened until it is known to be a plain file.
Fd open_regular(const std::string& path, int flags, std::optional<std::uint64_t> inode);

}  // namespace systoll
