// Reads a span of a history, one Sample at a time.
#pragma once

#include <deque>
#include <optional>
#include <set>
#include <string>

#include "base/time_range.h"
#include "core/selection.h"
#include "core/span.h"
#include "history/bounds.h"
#include "history/entry_reader.h"

namespace systoll {

class SpanReader {
public:
    struct Piece {
        Sample sample;
        const Entry* entry;
    };

    // Throws if it holds no sample.
    explicit SpanReader(std::string folder);

    [[nodiscard]] const Catalog& catalog() const { return catalog_; }
    // From its earliest time to that of its last sample.
    [[nodiscard]] UnixRange extent() const { return extent_; }
    // The same, but to its latest time, which differs once the clock has been set back.
    [[nodiscard]] UnixRange every_time() const;
    // Of the last Sample read, or before any of the history's last.
    [[nodiscard]] const RecordingHeader& header() const { return header_; }

    // Starts on a span; see `cover` for the step. Throws if nothing of it is kept.
    void choose(UnixRange range, std::uint64_t step_ns);
    // Absent at the span's end. A damaged sample gives way to its parts, or is a gap.
    std::optional<Piece> next();
    // Any one of the catalog's. Absent if it is damaged.
    std::optional<Sample> read(const Entry& entry);
    // Of the Samples since the last time.
    Span take_span(const Selection& selection);
    // Those that a report on the selection would have, in the order of time.
    std::vector<Onset> onsets_in(UnixRange range, const Selection& selection);
    [[nodiscard]] std::optional<std::string> warning() const;

private:
    void find_missing_ends();
    [[nodiscard]] std::vector<Span::Gap> missing_ends_in(UnixRange range) const;
    void pass_over(const Entry& damaged);
    [[nodiscard]] std::vector<Span::Gap> gaps_in(UnixRange range) const;

    std::string folder_;
    std::optional<Bounds> bounds_before_;  // the catalog was made
    Catalog catalog_;
    Entries samples_;    // but those found damaged
    Entries outermost_;  // that cover all of it
    UnixRange extent_;
    EntryReader reader_;
    RecordingHeader header_;
    std::set<std::string> damaged_;
    std::vector<Span::Gap> missing_ends_;

    UnixRange range_;
    std::uint64_t untaken_from_ns_ = 0;
    std::uint64_t step_ns_ = 0;
    std::deque<const Entry*> waiting_;
    Entries taken_;
};

}  // namespace systoll
