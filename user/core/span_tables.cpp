// The part of core/overview.h that is about a span of a history.
#include <fmt/core.h>

#include <ranges>

#include "base/calendar.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "core/overview.h"

namespace systoll {
namespace {

constexpr std::size_t kMostGapsTold = 3;
constexpr std::size_t kMostStepsTold = 2;

std::uint64_t distance(std::uint64_t a, std::uint64_t b) {
    return a > b ? a - b : b - a;
}

std::string gap_text(const Span::Gap& gap) {
    const std::string length = length_text(distance(gap.from_unix_ns, gap.to_unix_ns));
    const std::string when = clock_text(gap.from_unix_ns);
    if (gap.to_unix_ns >= gap.from_unix_ns)
        return fmt::format("{} from {} ({})", length, when, gap.cause);
    return fmt::format("the clock went back {} at {}, so those times come twice", length, when);
}

template <typename Row>
auto stamp(std::uint64_t Row::* time) {
    return [time](const Row& row) { return rfc3339_text(row.*time); };
}

Table onsets_table(const Span& span) {
    using enum Field::Kind;
    return Layout<Onset>()
        .add(Field::name("", "NEW AT", "When the finding appeared."),
             [](const Onset& row) { return clock_text(row.from_unix_ns, "%m-%d %T"); })
        .add(Field::json("from"), stamp(&Onset::from_unix_ns))
        .add(Field::json("to"), stamp(&Onset::to_unix_ns))
        .add(Field::name("id", "FINDING", "What was wrong. Report that time for the rest."),
             &Onset::id)
        .add(Field::name("program", "PROGRAM", "The program at fault."), &Onset::program)
        .add(Field::name("object", "ON", "What it was mostly about.", kPath),
             [](const Onset& row) { return unless_empty(row.object); })
        .add(Field::figure("cost_ns", "COST", "The active time that it explained in ten seconds.",
                           Unit::kTime),
             [](const Onset& row) { return whole(row.cost_ns); })
        .over(span.onsets)
        .at("span.new_findings")
        .looking({.title = "New findings",
                  .shown = briefly_if(distance(span.from_unix_ns, span.to_unix_ns) > kMinute)});
}

}  // namespace

std::vector<std::string> span_sentences(const Span& span) {
    std::string first =
        fmt::format("{}, at a resolution of {}.", range_text(span.from_unix_ns, span.to_unix_ns),
                    length_text(span.resolution_ns));
    if (distance(span.from_unix_ns, span.asked_from_unix_ns) > kSecond ||
        distance(span.to_unix_ns, span.asked_to_unix_ns) > kSecond) {
        first += fmt::format(" That is what is kept of {}.",
                             range_text(span.asked_from_unix_ns, span.asked_to_unix_ns));
    }
    std::vector<std::string> sentences{first};
    for (const CostStep& step : span.steps | std::views::take(kMostStepsTold))
        sentences.push_back(
            fmt::format("At {}, {} went from {} to {} of active time {}. To see why: {}",
                        clock_text(step.unix_ns), step.program, format_time(step.before_ns),
                        format_time(step.after_ns),
                        step.is_by_request ? "for each request" : "a second", step.command));
    if (span.gaps.empty()) return sentences;
    std::vector<std::string> gaps;
    for (std::size_t i = 0; i < std::min(span.gaps.size(), kMostGapsTold); i++)
        gaps.push_back(gap_text(span.gaps[i]));
    if (gaps.size() < span.gaps.size())
        gaps.push_back(fmt::format("and {} more", span.gaps.size() - gaps.size()));
    sentences.insert(sentences.begin() + 1, "Gaps: " + join(gaps, "; ") + '.');
    return sentences;
}

Section span_section(const Span& span) {
    Section section;
    section.tables.push_back(
        Layout<Span>()
            .add(Field::json("from"), stamp(&Span::from_unix_ns))
            .add(Field::json("to"), stamp(&Span::to_unix_ns))
            .add(Field::json("asked_from"), stamp(&Span::asked_from_unix_ns))
            .add(Field::json("asked_to"), stamp(&Span::asked_to_unix_ns))
            .add(Field::json("zone"), [](const Span& row) { return zone_text(row.from_unix_ns); })
            .add(Field::json("resolution_ns"), &Span::resolution_ns)
            .add(Field::json("thinned"), &Span::is_thinned)
            .record(span)
            .at("span"));
    section.tables.push_back(Layout<Span::Gap>()
                                 .add(Field::json("from"), stamp(&Span::Gap::from_unix_ns))
                                 .add(Field::json("to"), stamp(&Span::Gap::to_unix_ns))
                                 .add(Field::json("cause"), &Span::Gap::cause)
                                 .over(span.gaps)
                                 .at("span.gaps"));
    section.tables.push_back(onsets_table(span));
    section.tables.push_back(
        Layout<CostStep>()
            .add(Field::json("at"), stamp(&CostStep::unix_ns))
            .add(Field::json("program"), &CostStep::program)
            .add(Field::json("per"),
                 [](const CostStep& row) { return row.is_by_request ? "request" : "second"; })
            .add(Field::json("before_ns"), [](const CostStep& row) { return whole(row.before_ns); })
            .add(Field::json("after_ns"), [](const CostStep& row) { return whole(row.after_ns); })
            .add(Field::json("command"), &CostStep::command)
            .over(span.steps)
            .at("span.steps"));
    if (span.is_thinned)
        section.notes.push_back(
            {"Merged samples keep the heaviest rows. The rest are under (other), so totals hold."});
    return section;
}

}  // namespace systoll
