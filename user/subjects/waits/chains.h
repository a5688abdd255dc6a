// Follows wakers from one program to the next.
#pragma once

#include <string>
#include <vector>

#include "subjects/waits/report.h"

namespace systoll {

// A program that was held up by another, and what that one did meanwhile.
struct Chain {
    // Each was ended by the program of the next.
    std::vector<const WaitRow*> steps;
    // The last one's waker, if that was mostly on a CPU.
    const ProgramRow* computing = nullptr;

    // As "api waited 1.80s for postgres, which waited 1.20s for I/O in fdatasync on /pg/wal".
    [[nodiscard]] std::string text() const;
};

// The longest first.
std::vector<Chain> chains_of(const WaitReport& report);

}  // namespace systoll
