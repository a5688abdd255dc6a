#include "run/span_comparison.h"

#include <fmt/core.h>

#include <future>

#include "base/error.h"
#include "compare/changes.h"
#include "history/span_reader.h"

namespace systoll {
namespace {

// Each span is cut into that many parts, which stand in for runs.
constexpr std::uint64_t kParts = 8;
constexpr std::uint64_t kMostDays = 7;

struct SpanSide {
    Side side;
    Sample total;
};

SpanSide read_side(SpanReader& history, UnixRange range, const Selection& selection) {
    const UnixRange all = history.every_time();
    const std::uint64_t from_ns = std::max(range.from_ns, all.from_ns);
    const std::uint64_t part_ns =
        (std::max(from_ns, std::min(range.to_ns, all.to_ns)) - from_ns) / kParts;
    history.choose(range, part_ns / 2);
    SpanSide read;
    read.side.is_one_span = true;
    Sample part;
    while (std::optional<SpanReader::Piece> piece = history.next()) {
        selection.apply(piece->sample);
        read.total.extend(piece->sample);
        part.extend(piece->sample);
        if (part.coverage.is_put_off || part.duration_ns + piece->sample.duration_ns / 2 < part_ns)
            continue;
        read.side.runs.push_back(
            summarise(history.header(), std::exchange(part, {}), std::nullopt));
    }
    if (const auto warning = history.warning()) notify("warning: " + *warning);
    if (read.total.duration_ns == 0)
        throw Error("nothing of that span can be read", "choose another");
    if (read.side.runs.empty())
        read.side.runs.push_back(summarise(history.header(), read.total, std::nullopt));
    const Span span = history.take_span(selection);
    read.side.name =
        fmt::format("{}, at a resolution of {}{}", range_text(span.from_unix_ns, span.to_unix_ns),
                    length_text(span.resolution_ns), span.gaps.empty() ? "" : ", with gaps");
    return read;
}

// What differs from the day before may be how that day was unusual.
void hold_against_earlier_days(SpanReader& history, UnixRange day_before, const Side& b,
                               std::uint64_t length_ns, const Selection& selection,
                               Comparison& comparison) {
    if (comparison.explained.explanations.empty()) return;
    std::vector<Explained> others;
    for (std::uint64_t back_ns = kDay; back_ns < kMostDays * kDay && back_ns < day_before.from_ns;
         back_ns += kDay) {
        const UnixRange range{day_before.from_ns - back_ns, day_before.to_ns - back_ns};
        try {
            const SpanSide day = read_side(history, range, selection);
            if (2 * day.total.duration_ns >= length_ns) others.push_back(explain({day.side, b}));
        } catch (const Error&) {
            continue;  // a day that is not kept says nothing
        }
    }
    comparison.days += others.size();
    comparison.explained.keep_what_is_in(others);
}

}  // namespace

Comparison SpanComparison::run(const std::vector<std::string>& folders, double detect_pct) const {
    const bool is_one = folders.size() == 1;
    if (is_one && !range.from && !range.last_ns)
        throw Error::usage("compare needs a span of the history",
                           "write --last 10m, or --from 03:00 --to 04:00; it is held against the "
                           "day before, or --against");
    SpanReader later(folders.back());
    SpanReader earlier(folders.front());
    const UnixRange b = range.within(later.extent());
    UnixRange a = range.is_whole() ? earlier.extent() : b;
    if (is_one || against) {
        const TimePoint start = against.value_or(TimePoint{.offset_ns = kDay});
        a.from_ns = start.clock ? start.clock->last_before(b.from_ns - kSecond)
                                : b.from_ns - std::min(b.from_ns, start.offset_ns);
        a.to_ns = a.from_ns + (b.to_ns - std::min(b.to_ns, b.from_ns));
    }
    std::future<SpanSide> reading_a =
        std::async(std::launch::async, read_side, std::ref(earlier), a, std::cref(selection));
    const SpanSide side_b = read_side(later, b, selection);
    const SpanSide side_a = reading_a.get();
    Comparison comparison = compare({side_a.side, side_b.side}, detect_pct);
    if (is_one && !against)
        hold_against_earlier_days(earlier, a, side_b.side, side_b.total.duration_ns, selection,
                                  comparison);
    add_changes(make_interval(side_a.total, {}), make_interval(side_b.total, {}), comparison);
    comparison.cautions.emplace_back(
        "The runs are parts of each span. They show that the spans differ, not that days do.");
    if (is_one && a.from_ns < b.to_ns && b.from_ns < a.to_ns)
        comparison.cautions.emplace_back("The spans overlap, which hides differences.");
    return comparison;
}

}  // namespace systoll
