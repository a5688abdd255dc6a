// `strace -f -c` as an independent count.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "process.h"

namespace systoll::test {

// Calls and errors by syscall.
using Counts = std::map<std::string, std::pair<std::uint64_t, std::uint64_t>>;

// A launcher. A random address-space layout changes how often allocators map and unmap.
Argv same_layout();
Counts count_with_strace(const Argv& command);

}  // namespace systoll::test
