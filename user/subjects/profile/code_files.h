// The files that sampled frames are in, by the probes' ids for them.
#pragma once

#include <cstdint>
#include <memory>
#include <unordered_map>

#include "core/file_id.h"
#include "profile_abi.h"
#include "symbols/native/code_file.h"

namespace systoll {

class CodeFiles {
public:
    struct File {
        FileId id;
        std::string inner_path;  // within its filesystem
        // Where it was last seen.
        std::uint32_t pid = 0;
        std::uint64_t address = 0;
        std::uint32_t requests = 0;  // for its rules
        std::optional<CodeFile> code = {};
    };

    File& learn(const rules_event& event);
    // Null if no request for its rules has named it.
    CodeFile* find(const stack_frame& frame, std::uint32_t pid);
    [[nodiscard]] bool is_full() const;
    void clear() { files_.clear(); }
    void rest();

private:
    std::unordered_map<std::uint64_t, File> files_;
};

}  // namespace systoll
