// Names a futex by its address, and by the variable that is there if a symbol tells.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "host/mappings.h"
#include "symbols/native/elf_file.h"

namespace systoll {

class FutexNames {
public:
    // As "journal_lock (0x55d0c0de4040)", or the address alone.
    std::string name(std::uint32_t pid, std::uint64_t address);

private:
    std::string variable_at(std::uint32_t pid, std::uint64_t address);

    // A program can contend on thousands of locks a second, so these are kept for a while.
    std::map<std::uint32_t, std::vector<MappedArea>> areas_;
    std::uint64_t areas_since_ns_ = 0;
    std::map<std::pair<FileId, std::string>, Variables> files_;  // with its path
};

}  // namespace systoll
