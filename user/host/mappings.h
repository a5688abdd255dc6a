// The mappings of a process, from /proc, and the files behind them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/fd.h"
#include "core/file_id.h"

namespace systoll {

struct MappedArea {
    std::uint64_t start = 0;
    std::uint64_t end = 0;
    std::uint64_t offset = 0;
    FileId file;       // with no generation
    std::string path;  // empty unless a file backs it

    [[nodiscard]] bool holds(std::uint64_t address) const { return address - start < end - start; }
};

// In order of their addresses. Empty if the process has gone.
std::vector<MappedArea> areas_of(std::uint32_t pid);
// Through the process, which reaches into containers and to deleted files. Absent if another file
// has taken its place.
Fd open_area(std::uint32_t pid, const MappedArea& area);
// Whether it is the file that a probe saw.
bool is_same_file(const Fd& file, const FileId& seen);
// A probe sees the file below an overlay, whose numbers the overlay may hide.
bool is_on_overlay(const Fd& file);

}  // namespace systoll
