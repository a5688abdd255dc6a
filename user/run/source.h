// A part of a recording or of a history, as Samples.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/time_range.h"
#include "compare/steps.h"
#include "core/recording.h"
#include "core/selection.h"
#include "core/span.h"
#include "core/workload.h"

namespace systoll {

class Source {
public:
    struct Piece {
        Sample sample;
        // In a recording this counts from its start, and in a history from 1970.
        std::uint64_t to_ns;
    };
    // How finely a history is to be read: in that many Samples, or in Samples that short.
    struct Grain {
        std::uint64_t least_samples = 10;
        std::uint64_t longest_ns = kNever;
    };

    // Throws if it is neither, or if a history has nothing in that range.
    static std::unique_ptr<Source> open(const std::string& path, const TimeRange& range,
                                        Grain grain);

    Source() = default;
    Source(const Source&) = delete;
    Source& operator=(const Source&) = delete;
    virtual ~Source() = default;

    virtual std::optional<Piece> next() = 0;
    [[nodiscard]] virtual const RecordingHeader& header() const = 0;
    // These are known at the end.
    [[nodiscard]] virtual std::optional<std::string> warning() const = 0;
    [[nodiscard]] virtual std::optional<WorkloadResult> workload() const { return std::nullopt; }
    // Throws the reason why there was no Sample.
    [[noreturn]] virtual void excuse() const = 0;

    // Only a history has these.
    [[nodiscard]] virtual std::optional<UnixRange> range() const { return std::nullopt; }
    // Of the Samples since the last time.
    virtual std::optional<Span> take_span(const Selection& /*selection*/) { return std::nullopt; }
    // Once all of it has been read, and its span taken.
    virtual std::vector<CostStep> find_steps(const CostSeries& /*series*/,
                                             const Selection& /*selection*/) {
        return {};
    }
};

}  // namespace systoll
