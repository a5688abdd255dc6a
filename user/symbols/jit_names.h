// Names from /tmp/perf-PID.map, for the JIT compilers that have no folder here.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "core/profile.h"
#include "symbols/native/elf_file.h"

namespace systoll {

class JitNames {
public:
    // `read` gives the map's text.
    explicit JitNames(std::function<std::string()> read) : read_(std::move(read)) {}

    FrameRef frame_at(std::uint64_t address);

private:
    std::function<std::string()> read_;
    std::vector<Symbol> symbols_;
    std::size_t read_bytes_ = 0;
    std::uint64_t next_read_ns_ = 0;
};

}  // namespace systoll
