#include "history/span_reader.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "history/cover.h"

namespace systoll {
namespace {

// By Break. Without one, a hole is that of a file that is damaged or gone.
constexpr std::array<std::string_view, 5> kCauses{"unreadable", "not recording", "reboot",
                                                  "clock step", "write failed"};

// Only a failed write leaves a hole in the places. An earlier writer could skip 1 ns at a restart.
std::string_view cause_between(const Label& before, const Label& after) {
    const bool lacks_files =
        after.cause != Break::kWriteFailed && after.first_ns > before.end_ns + 1;
    return kCauses.at(lacks_files ? 0 : static_cast<std::size_t>(after.cause));
}

}  // namespace

SpanReader::SpanReader(std::string folder)
    : folder_(std::move(folder)),
      bounds_before_(read_bounds(folder_)),
      catalog_(folder_),
      samples_(catalog_.samples()),
      outermost_(cover(samples_, {}, kNever)),
      damaged_(catalog_.damaged().begin(), catalog_.damaged().end()) {
    if (outermost_.empty())
        throw Error(warning().value_or(folder_ + " holds no sample"),
                    "give a folder that systoll record --history has written for a while");
    extent_ = {std::ranges::min(outermost_, {}, &Entry::from_unix_ns)->from_unix_ns,
               outermost_.back()->to_unix_ns};
    find_missing_ends();
    try {
        header_ = reader_.header_of(*outermost_.back());
    } catch (const Error&) {
        damaged_.insert(outermost_.back()->file->name);
    }
}

// A writer moves both bounds forward meanwhile, so the newest is from before the catalog and the
// oldest from after it.
void SpanReader::find_missing_ends() {
    const Entry& first = *outermost_.front();
    const Entry& last = *outermost_.back();
    if (const auto after = read_bounds(folder_); after && after->oldest.first_ns < first.first_ns)
        missing_ends_.push_back({std::min(after->oldest.from_unix_ns, first.from_unix_ns),
                                 first.from_unix_ns, kCauses[0]});
    if (bounds_before_ && bounds_before_->newest.end_ns > last.end_ns)
        missing_ends_.push_back({last.to_unix_ns,
                                 std::max(bounds_before_->newest.to_unix_ns, last.to_unix_ns),
                                 kCauses[0]});
}

// A span that stops at one would have gone on into it.
std::vector<Span::Gap> SpanReader::missing_ends_in(UnixRange range) const {
    std::vector<Span::Gap> gaps;
    std::ranges::copy_if(missing_ends_, std::back_inserter(gaps), [&](const Span::Gap& gap) {
        return gap.to_unix_ns >= range.from_ns && gap.from_unix_ns <= range.to_ns;
    });
    return gaps;
}

UnixRange SpanReader::every_time() const {
    return {extent_.from_ns, std::ranges::max(outermost_, {}, &Entry::to_unix_ns)->to_unix_ns};
}

void SpanReader::choose(UnixRange range, std::uint64_t step_ns) {
    const Entries chosen =
        range.from_ns < range.to_ns ? cover(samples_, range, step_ns) : Entries();
    if (chosen.empty()) {
        const std::vector<Span::Gap> gaps = gaps_in(range);
        throw Error(fmt::format("{} has nothing of {}", folder_,
                                range_text(range.from_ns, std::max(range.from_ns, range.to_ns))),
                    gaps.empty()
                        ? "it holds " + range_text(extent_.from_ns, extent_.to_ns)
                        : fmt::format("it has a gap ({}) from {}", gaps[0].cause,
                                      range_text(gaps[0].from_unix_ns, gaps[0].to_unix_ns)));
    }
    range_ = range;
    untaken_from_ns_ = range.from_ns;
    step_ns_ = step_ns;
    waiting_.assign(chosen.begin(), chosen.end());
    taken_.clear();
}

std::optional<SpanReader::Piece> SpanReader::next() {
    while (!waiting_.empty()) {
        const Entry& entry = *waiting_.front();
        waiting_.pop_front();
        if (std::optional<Sample> sample = read(entry))
            return Piece{*std::move(sample), taken_.emplace_back(&entry)};
        pass_over(entry);
    }
    return std::nullopt;
}

std::optional<Sample> SpanReader::read(const Entry& entry) {
    try {
        header_ = reader_.header_of(entry);
        return reader_.sample_in(entry);
    } catch (const Error&) {
        damaged_.insert(entry.file->name);
        return std::nullopt;
    }
}

void SpanReader::pass_over(const Entry& damaged) {
    std::erase(samples_, &damaged);
    const auto from = [&](std::uint64_t place_ns) {
        return std::ranges::lower_bound(samples_, place_ns, {}, &Entry::first_ns);
    };
    Entries parts;
    std::copy_if(from(damaged.first_ns), from(damaged.end_ns), std::back_inserter(parts),
                 [&](const Entry* part) { return part->series < damaged.series; });
    parts = cover(parts, range_, step_ns_);
    waiting_.insert(waiting_.begin(), parts.begin(), parts.end());
}

std::vector<Span::Gap> SpanReader::gaps_in(UnixRange range) const {
    std::vector<Span::Gap> gaps = missing_ends_in(range);
    for (std::size_t i = 1; i < outermost_.size(); i++) {
        const Entry& before = *outermost_[i - 1];
        const Entry& after = *outermost_[i];
        const auto [low_ns, high_ns] = std::minmax(before.to_unix_ns, after.from_unix_ns);
        if (!before.is_followed_by(after) && high_ns > range.from_ns && low_ns < range.to_ns)
            gaps.push_back({before.to_unix_ns, after.from_unix_ns, cause_between(before, after)});
    }
    return gaps;
}

std::vector<Onset> SpanReader::onsets_in(UnixRange range, const Selection& selection) {
    std::vector<Onset> onsets;
    for (const Entry* entry : catalog_.findings()) {
        if (!touches(*entry, range)) continue;
        try {
            const FindingRecord record = reader_.finding_in(*entry);
            ProcessSample process;
            process.comm = record.comm;
            process.cgroup = record.cgroup;
            process.names = record.names;
            if (selection.picks_all() || selection.picks({record.pid, 0}, process))
                onsets.push_back({entry->from_unix_ns, entry->to_unix_ns, record.id, record.program,
                                  record.object, real(entry->cost_ns)});
        } catch (const Error&) {
            damaged_.insert(entry->file->name);
        }
    }
    return onsets;
}

Span SpanReader::take_span(const Selection& selection) {
    const Entries taken = std::exchange(taken_, {});
    Span span;
    if (taken.empty()) return span;
    span.from_unix_ns = std::ranges::min(taken, {}, &Entry::from_unix_ns)->from_unix_ns;
    span.to_unix_ns = std::ranges::max(taken, {}, &Entry::to_unix_ns)->to_unix_ns;
    span.asked_from_unix_ns = std::exchange(untaken_from_ns_, span.to_unix_ns);
    span.asked_to_unix_ns = waiting_.empty() ? range_.to_ns : span.to_unix_ns;
    span.is_thinned = std::ranges::any_of(taken, [](const Entry* entry) {
        return entry->series >= kFirstThinnedLevel || entry->is_thinned != 0;
    });
    const UnixRange got{span.from_unix_ns, span.to_unix_ns};
    for (const Entry* finest : cover(samples_, got, 0))
        span.resolution_ns = std::max(span.resolution_ns, finest->resolution_ns());
    span.gaps = gaps_in({span.asked_from_unix_ns, span.asked_to_unix_ns});
    for (std::size_t i = 1; i < taken.size(); i++) {
        const Span::Gap hole{taken[i - 1]->to_unix_ns, taken[i]->from_unix_ns, kCauses[0]};
        const auto is_within = [&](const Span::Gap& known) {
            return known.from_unix_ns >= hole.from_unix_ns && known.from_unix_ns <= hole.to_unix_ns;
        };
        if (taken[i - 1]->end_ns != taken[i]->first_ns && hole.from_unix_ns < hole.to_unix_ns &&
            std::ranges::none_of(span.gaps, is_within))
            span.gaps.push_back(hole);
    }
    span.onsets = onsets_in(got, selection);
    std::ranges::sort(span.onsets, std::greater{}, &Onset::cost_ns);
    return span;
}

std::optional<std::string> SpanReader::warning() const {
    std::vector<std::string> faults;
    if (!damaged_.empty()) {
        faults.push_back(
            fmt::format("{} in {} {} damaged, and only what could be read is used",
                        damaged_.size() == 1 ? *damaged_.begin() : plural(damaged_.size(), "file"),
                        folder_, damaged_.size() == 1 ? "is" : "are"));
    }
    for (const Span::Gap& gap : missing_ends_in(range_)) {
        faults.push_back(fmt::format("{} should also hold {}, but a file is missing or cut short",
                                     folder_, range_text(gap.from_unix_ns, gap.to_unix_ns)));
    }
    return faults.empty() ? std::nullopt : std::optional(join(faults, "; "));
}

}  // namespace systoll
