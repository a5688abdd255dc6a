#include "history/cover.h"

#include <algorithm>

namespace systoll {
namespace {

class Chooser {
public:
    Chooser(UnixRange range, std::uint64_t step_ns) : range_(range), step_ns_(step_ns) {}

    // NOLINTNEXTLINE(misc-no-recursion): once for each level
    [[nodiscard]] Entries among(std::span<const Entry* const> entries, std::size_t levels) const {
        Entries chosen;
        while (!entries.empty()) {
            const Entry& whole = *entries.front();
            entries = entries.subspan(1);
            if (whole.series >= levels) continue;  // a copy, or a replaced partial sum
            const auto end = std::ranges::find_if(
                entries, [&](const Entry* entry) { return entry->first_ns >= whole.end_ns; });
            const std::span parts(entries.begin(), end);
            entries = {end, entries.end()};
            if (!touches(whole, range_)) continue;
            Entries finer = suits(whole) ? Entries() : among(parts, whole.series);
            if (!can_replace(finer, whole)) finer = {&whole};
            chosen.insert(chosen.end(), finer.begin(), finer.end());
        }
        return chosen;
    }

private:
    // Whether what the range leaves of `whole` before or after `part` is less than half an
    // interval.
    [[nodiscard]] bool starts_in_time(const Label& part) const {
        return part.from_unix_ns <= range_.from_ns + part.interval_ns() / 2;
    }
    [[nodiscard]] bool ends_in_time(const Label& part) const {
        return part.to_unix_ns + part.interval_ns() / 2 >= range_.to_ns;
    }

    [[nodiscard]] bool suits(const Label& whole) const {
        const std::uint64_t slack_ns = whole.interval_ns() / 2;
        return kLevels.at(whole.series).period_ns <= step_ns_ &&
               whole.from_unix_ns + slack_ns >= range_.from_ns &&
               whole.to_unix_ns - std::min(whole.to_unix_ns, slack_ns) <= range_.to_ns;
    }

    [[nodiscard]] bool can_replace(const Entries& parts, const Label& whole) const {
        const auto has_hole = [](const Entry* a, const Entry* b) {
            return a->end_ns != b->first_ns;
        };
        return !parts.empty() && std::ranges::adjacent_find(parts, has_hole) == parts.end() &&
               (parts.front()->first_ns == whole.first_ns || starts_in_time(*parts.front())) &&
               (parts.back()->end_ns == whole.end_ns || ends_in_time(*parts.back()));
    }

    UnixRange range_;
    std::uint64_t step_ns_;
};

}  // namespace

bool touches(const Label& label, UnixRange range) {
    const std::uint64_t from_ns = std::max(label.from_unix_ns, range.from_ns);
    const std::uint64_t to_ns = std::min(label.to_unix_ns, range.to_ns);
    const std::uint64_t least_ns =
        std::min({label.interval_ns(), label.to_unix_ns - label.from_unix_ns,
                  range.to_ns - range.from_ns}) /
        2;
    // A tie goes to the later of two ranges.
    return to_ns >= from_ns + least_ns + (label.to_unix_ns > range.to_ns ? 1 : 0);
}

Entries cover(std::span<const Entry* const> samples, UnixRange range, std::uint64_t step_ns) {
    return Chooser(range, step_ns).among(samples, kLevels.size());
}

}  // namespace systoll
