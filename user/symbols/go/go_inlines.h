// The functions that Go's compiler has inlined. Their tables stay in the file, like their names.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/fd.h"

namespace systoll {

struct GoInlines {
    // One that has others within it. The last two are offsets within the tables below.
    struct Host {
        std::uint32_t start, end, steps, calls;
    };

    std::vector<Host> hosts;  // in order of address
    std::uint64_t text_start = 0;
    std::uint32_t instruction_bytes = 1;
    bool is_before_120 = false;
    // Offsets within the file.
    std::uint64_t steps = 0;
    std::uint64_t calls = 0;
    std::uint64_t names = 0;

    [[nodiscard]] const Host* host_at(std::uint64_t address) const;
    // The innermost first. None unless the tables lead all the way out to the host.
    [[nodiscard]] std::vector<std::string> names_at(const Host& host, std::uint64_t address,
                                                    const Fd& file) const;
};

}  // namespace systoll
