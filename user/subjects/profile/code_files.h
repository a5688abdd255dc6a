// The files that sampled frames are in, by the probes' ids for them.
//
// Files are found through the process, so containers work, and else by their path. A file found by
// its path must be the inode that was mapped. An overlay hides the inode, so there the mapping must
// have the same file name. If a file cannot be opened, its unwind rules, exported symbols and build
// id are read from the process's memory.
#pragma once

#include <cstdint>
#include <memory>
#include <unordered_map>

#include "core/file_id.h"
#include "subjects/profile/programs.h"
#include "symbols/native/code_file.h"

namespace systoll {

class CodeFiles {
public:
    enum class Source : std::uint8_t { kNone, kFile, kMemory };
    struct File {
        FileId id;
        std::string inner_path;  // within its filesystem
        // Where it was last seen.
        std::uint32_t pid = 0;
        std::uint64_t image = 0;
        std::uint64_t address = 0;
        std::uint64_t offset = 0;
        Source source = Source::kNone;
        std::uint32_t requests = 0;  // for its rules
        std::optional<CodeFile> code = {};
    };

    explicit CodeFiles(const ProfileSkeleton& programs) : programs_(programs) {}

    File& learn(const rules_event& event);
    // Null if no request for its rules has named it.
    CodeFile* find(const stack_frame& frame, std::uint32_t pid, std::uint64_t image);
    [[nodiscard]] bool is_full() const;
    void clear() { files_.clear(); }
    void close();
    void rest();

private:
    Fd open(File& file) const;

    const ProfileSkeleton& programs_;
    std::unordered_map<std::uint64_t, File> files_;
};

}  // namespace systoll
