// Gets the runs of a comparison: from recordings, or by running two commands in turn.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "compare/comparison.h"

namespace systoll {

// Each path is a recording, or a folder of them.
std::array<Side, 2> load_sides(const std::string& a, const std::string& b);

struct Trials {
    std::vector<std::string> commands;  // for the shell
    std::uint64_t runs = 10;
    std::uint64_t warm_ups = 1;
    bool trace = true;
    bool as_root = false;
    std::string keep;  // a folder for the recordings

    [[nodiscard]] std::array<Side, 2> run() const;
};

}  // namespace systoll
