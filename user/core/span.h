// The part of a history that a report is of. Times are on the wall clock, in ns since 1970.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace systoll {

// A finding that was new at that time.
struct Onset {
    std::uint64_t from_unix_ns = 0;
    std::uint64_t to_unix_ns = 0;
    std::string id;
    std::string program;
    std::string object;
    double cost_ns = 0;
};

// From that time on, a program took more or less active time for each request, or each second.
struct CostStep {
    std::uint64_t unix_ns = 0;
    std::string program;
    bool is_by_request = false;
    double before_ns = 0;
    double after_ns = 0;
    std::uint64_t length_ns = 0;  // for which it was steady on each side
    std::string command = {};     // that shows why
};

struct Span {
    // If it ends before it begins, the clock was set back.
    struct Gap {
        std::uint64_t from_unix_ns;
        std::uint64_t to_unix_ns;
        std::string_view cause;
    };

    std::uint64_t asked_from_unix_ns = 0;
    std::uint64_t asked_to_unix_ns = 0;
    std::uint64_t from_unix_ns = 0;
    std::uint64_t to_unix_ns = 0;
    std::uint64_t resolution_ns = 0;  // the longest step in which any of it is kept
    bool is_thinned = false;          // light rows were merged
    std::vector<Gap> gaps;
    std::vector<Onset> onsets;    // the dearest first
    std::vector<CostStep> steps;  // likewise
};

}  // namespace systoll
