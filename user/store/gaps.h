// Notices lines that have gone missing from a recording, or that it holds twice.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

namespace systoll {

class Gaps {
public:
    // Takes the number that a line was written with, and how far into the trace it is. Returns
    // whether to use the line.
    bool admit(std::uint64_t number, std::uint64_t at_ns);
    // For recordings whose lines have no numbers, where only some gaps show.
    void note_unnumbered(std::uint64_t at_ns);
    // After lines were passed over on purpose.
    void lose_count() { last_.reset(); }

    // The lines found missing since the last time.
    std::uint64_t take_missing() { return std::exchange(untaken_, 0); }
    // Completes "FILE ...". Empty if all is well.
    [[nodiscard]] std::string text() const;

private:
    void note(std::uint64_t lines, const std::string& place, std::uint64_t at_ns);

    std::optional<std::uint64_t> last_ = 1;  // the header
    std::uint64_t missing_ = 0;
    std::uint64_t untaken_ = 0;
    std::uint64_t repeated_ = 0;
    std::string first_gap_;
};

}  // namespace systoll
