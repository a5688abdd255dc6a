// Room on a disk, and a folder that cleans up after itself.
#pragma once

#include <cstdint>
#include <string>

#include "base/fd.h"

namespace systoll {

// $TMPDIR, or /var/tmp, which unlike /tmp is rarely in memory.
std::string temporary_directory();

// Throws unless the filesystem of `directory` has that much free.
void require_space(const std::string& directory, std::uint64_t bytes);

// Removed when destroyed. One that a killed run left in the same place is removed by the next run.
class ScratchFolder {
public:
    explicit ScratchFolder(const std::string& parent);
    ScratchFolder(const ScratchFolder&) = delete;
    ScratchFolder& operator=(const ScratchFolder&) = delete;
    ~ScratchFolder();

    [[nodiscard]] const std::string& path() const { return path_; }

private:
    std::string path_;
    Fd marker_;  // locked for as long as the run lasts
};

}  // namespace systoll
