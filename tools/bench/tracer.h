// Driving systoll from outside, as a user does.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "support/process.h"

namespace systoll::bench {

// $SYSTOLL, or else the binary of the same build.
std::string systoll_path();

struct SyscallRow {
    std::string name;
    std::uint64_t calls = 0;
    double total_ns = 0;  // crossing + kernel + wait
    std::uint64_t added_pages = 0;
};

struct Report {
    // The row with one of these names. Throws unless it has exactly the calls that were made.
    [[nodiscard]] const SyscallRow& checked_row(const std::vector<std::string_view>& names,
                                                std::uint64_t calls) const;
    void check_getppid(std::uint64_t calls) const { (void)checked_row({"getppid"}, calls); }

    std::vector<SyscallRow> rows;
};

// `systoll stat -p TARGET`. Its probes are live when the constructor returns.
class Trace {
public:
    explicit Trace(pid_t target);

    [[nodiscard]] pid_t pid() const { return child_.pid(); }
    Report finish();

private:
    test::Child child_;
};

// What `systoll calibrate` says that one crossing costs.
double calibrated_crossing_ns();

}  // namespace systoll::bench
