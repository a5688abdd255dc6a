// Stands in for a file that cannot be opened.
#pragma once

#include <cstdint>

#include "base/fd.h"
#include "symbols/process_memory.h"

namespace systoll {

// An ELF file with what a loaded one keeps in memory: its unwind rules, exported symbols and build
// id. The process has that offset of it at that address. Absent if it cannot be read.
Fd copy_mapped_elf(const ProcessMemory& memory, std::uint64_t address, std::uint64_t offset);

}  // namespace systoll
