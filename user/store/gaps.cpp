#include "store/gaps.h"

#include <fmt/core.h>

#include <vector>

#include "base/text.h"
#include "base/units.h"

namespace systoll {

bool Gaps::admit(std::uint64_t number, std::uint64_t at_ns) {
    const std::uint64_t expected = last_.value_or(number - 1) + 1;
    if (number < expected) {
        repeated_++;
        return false;
    }
    if (number > expected) note(number - expected, fmt::format("was line {},", expected), at_ns);
    last_ = number;
    return true;
}

void Gaps::note_unnumbered(std::uint64_t at_ns) {
    note(1, "closed a sample", at_ns);
}

void Gaps::note(std::uint64_t lines, const std::string& place, std::uint64_t at_ns) {
    missing_ += lines;
    untaken_ += lines;
    if (first_gap_.empty())
        first_gap_ =
            fmt::format("{} {} into the trace", place, format_time(static_cast<double>(at_ns)));
}

std::string Gaps::text() const {
    std::vector<std::string> faults;
    if (missing_ > 0) {
        faults.push_back(fmt::format("is missing {} ({} {}), so counts and times fall short",
                                     plural(missing_, "line"), missing_ > 1 ? "the first" : "it",
                                     first_gap_));
    }
    if (repeated_ > 0)
        faults.push_back(
            fmt::format("has {} repeated or out of order, and skipped", plural(repeated_, "line")));
    return join(faults, "; it ");
}

}  // namespace systoll
