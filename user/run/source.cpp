#include "run/source.h"

#include <fmt/core.h>

#include "base/text.h"
#include "base/units.h"
#include "history/span_reader.h"
#include "store/reader.h"

namespace systoll {
namespace {

// It gives the Samples whose middle is in the range.
class RecordingSource : public Source {
public:
    RecordingSource(const std::string& path, const TimeRange& range) : reader_(path) {
        const std::uint64_t start_ns =
            std::min<std::uint64_t>(reader_.header().started_unix_s, UINT32_MAX) * kSecond;
        const UnixRange asked =
            range.within({start_ns, range.needs_end() ? start_ns + length_of(path) : kNever});
        from_ns_ = asked.from_ns - std::min(asked.from_ns, start_ns);
        to_ns_ = asked.to_ns - std::min(asked.to_ns, start_ns);
        if (range.to && !range.to->clock && to_ns_ == 0)
            throw Error::usage("--to must be later than --from");
    }

    std::optional<Piece> next() override {
        while (std::optional<Sample> sample = reader_.next()) {
            const std::uint64_t start_ns = std::exchange(read_ns_, read_ns_ + sample->duration_ns);
            const std::uint64_t middle_ns = start_ns + sample->duration_ns / 2;
            if (middle_ns >= to_ns_) break;
            if (middle_ns >= from_ns_) return Piece{*std::move(sample), read_ns_};
        }
        return std::nullopt;
    }

    [[nodiscard]] const RecordingHeader& header() const override { return reader_.header(); }
    [[nodiscard]] std::optional<std::string> warning() const override { return reader_.warning(); }
    [[nodiscard]] std::optional<WorkloadResult> workload() const override {
        return reader_.workload();
    }

    [[noreturn]] void excuse() const override {
        if (read_ns_ == 0)
            throw Error("the recording holds no sample", "record for at least one interval");
        const std::uint64_t start_ns = header().started_unix_s * kSecond;
        throw Error(
            fmt::format("no sample has its middle in that range; {} of the recording was read",
                        format_time(real(read_ns_))),
            fmt::format("widen --from and --to; it began at {} {}", clock_text(start_ns),
                        zone_text(start_ns)));
    }

private:
    static std::uint64_t length_of(const std::string& path) {
        if (std::error_code unknown; !std::filesystem::is_regular_file(path, unknown))
            throw Error::usage("the end of a stream is not known beforehand",
                               "give a file, or count from the start");
        RecordingReader reader(path);
        std::uint64_t length_ns = 0;
        while (const std::optional<Sample> sample = reader.next()) length_ns += sample->duration_ns;
        return length_ns;
    }

    RecordingReader reader_;
    std::uint64_t from_ns_ = 0;
    std::uint64_t to_ns_ = kNever;
    std::uint64_t read_ns_ = 0;
};

class HistorySource : public Source {
public:
    HistorySource(const std::string& path, const TimeRange& range, Grain grain)
        : path_(path), reader_(path) {
        const UnixRange all = reader_.extent();
        const UnixRange asked = range.within(all);
        const std::uint64_t now = now_ns(CLOCK_REALTIME);
        if (range.needs_end() && now > all.to_ns + kMinute)
            notify(fmt::format("the history ended {} ago, and times count back from there",
                               length_text(now - all.to_ns)));
        const std::uint64_t from_ns = std::max(asked.from_ns, all.from_ns);
        const std::uint64_t length_ns =
            std::max(from_ns, std::min(asked.to_ns, all.to_ns)) - from_ns;
        kept_ = {from_ns, from_ns + length_ns};
        // After the clock was set back, the last sample is not the latest.
        reader_.choose(range.is_whole() ? reader_.every_time() : asked,
                       std::min(length_ns / grain.least_samples, grain.longest_ns));
    }

    std::optional<Piece> next() override {
        std::optional<SpanReader::Piece> piece = reader_.next();
        if (!piece) return std::nullopt;
        return Piece{std::move(piece->sample), piece->entry->to_unix_ns};
    }

    [[nodiscard]] const RecordingHeader& header() const override { return reader_.header(); }
    [[nodiscard]] std::optional<std::string> warning() const override { return reader_.warning(); }
    [[noreturn]] void excuse() const override {
        throw Error("nothing of that span can be read", "widen --from and --to");
    }
    [[nodiscard]] std::optional<UnixRange> range() const override { return kept_; }
    std::optional<Span> take_span(const Selection& selection) override {
        return reader_.take_span(selection);
    }

    std::vector<CostStep> find_steps(const CostSeries& series,
                                     const Selection& selection) override {
        if (kept_.to_ns - kept_.from_ns < kShortestSpanOfSteps) return {};
        std::vector<CostStep> steps = series.steps([&](UnixRange range) {
            CostSeries finer;
            if (range.to_ns <= range.from_ns) return finer;  // the clock was set back
            reader_.choose(range, (range.to_ns - range.from_ns) / kFinerSamples);
            while (std::optional<SpanReader::Piece> piece = reader_.next()) {
                selection.apply(piece->sample);
                finer.add(piece->sample, piece->entry->to_unix_ns);
            }
            return finer;
        });
        for (CostStep& step : steps) {
            const std::uint64_t length_ns =
                std::clamp(step.length_ns / kMinute * kMinute, kMinute, kHour);
            const auto time_of = [](std::uint64_t ns) { return clock_text(ns, "%FT%T%z"); };
            step.command = fmt::format("systoll compare {} --from {} --to {} --against {}",
                                       quoted_for_shell(path_), time_of(step.unix_ns),
                                       time_of(step.unix_ns + length_ns), length_text(length_ns));
        }
        return steps;
    }

private:
    static constexpr std::uint64_t kShortestSpanOfSteps = 10 * kMinute;
    static constexpr std::uint64_t kFinerSamples = 15;

    std::string path_;
    SpanReader reader_;
    UnixRange kept_;
};

}  // namespace

std::unique_ptr<Source> Source::open(const std::string& path, const TimeRange& range, Grain grain) {
    if (std::error_code absent; std::filesystem::is_directory(path, absent))
        return std::make_unique<HistorySource>(path, range, grain);
    return std::make_unique<RecordingSource>(path, range);
}

}  // namespace systoll
