#include "store/reader.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include "base/units.h"
#include "store/decoder.h"

namespace systoll {
namespace {

constexpr const char* kHowToMake = "give a file made by systoll record or --record";
constexpr std::size_t kMostPoints = 1 << 18;

std::string type_of(JsonValue json) {
    std::string type;
    Decoder(json).field("type", type);
    return type;
}

void check(const WorkloadResult& result) {
    const bool sound = (result.calls.empty() || result.calls.rbegin()->first < CALL_COUNT) &&
                       result.latencies.size() <= 64;
    if (!sound) throw Error("the workload's syscalls or operations are not known ones");
}

Fd open_recording(const std::string& path) {
    Fd file(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY));
    if (file) return file;
    const int code = errno;
    throw Error::system("cannot open " + path, code,
                        code == EACCES ? "a recording can be read only by its owner" : kHowToMake);
}

}  // namespace

RecordingReader::RecordingReader(const std::string& path)
    : RecordingReader(open_recording(path), path) {}

RecordingReader::RecordingReader(Fd file, std::string name) : name_(std::move(name)) {
    try {
        lines_.emplace(std::move(file));
        read_header();
    } catch (const Error& error) {
        if (!error.remedy().empty()) throw;
        throw NotARecording(fmt::format("{} is not a systoll recording: {}", name_, error.what()),
                            kHowToMake);
    }
}

void RecordingReader::read_header() {
    const std::optional<std::string_view> line = lines_->next();
    if (!line) throw Error("it is empty");
    if (line->starts_with(kLabelStart))
        throw Error(name_ + " is one file of a history", "give its folder");
    const JsonValue json = decoder_.parse(*line);
    if (json.member("schema")) throw Error("it is a report, which cannot be read back");
    std::string format;
    Decoder(json).field("format", format);
    Decoder(json).field("version", version_);
    if (format != kFormatName || version_ == 0)
        throw Error("its first line does not say that it is one");
    if (version_ > kFormatVersion) {
        throw Error(fmt::format("{} is in format {}, and this systoll reads up to format {}", name_,
                                version_, kFormatVersion),
                    "use a newer systoll");
    }
    header_ = LineDecoder::header_in(json);
}

std::optional<Sample> RecordingReader::next() {
    if (ended_) return std::nullopt;
    try {
        std::optional<Sample> sample = read_sample();
        ended_ = !sample;
        return sample;
    } catch (const OverLimit& error) {
        throw Error(fmt::format("{} is past the format's limits near line {}: {}", name_,
                                lines_->number(), error.what()),
                    kHowToMake);
    } catch (const Error& error) {
        ended_ = true;
        warning_ =
            fmt::format("{} is truncated or damaged near line {} ({}); using the {} before that",
                        name_, lines_->number(), error.what(), plural(samples_, "sample"));
        return std::nullopt;
    }
}

std::optional<Sample> RecordingReader::read_sample() {
    for (bool numbered = false;;) {
        const std::optional<std::string_view> line = lines_->next();
        if (!line) throw Error("it has no end: it was cut short, or is still being written");
        const JsonValue json = decoder_.parse(*line);
        const std::string type = type_of(json);
        std::optional<std::uint64_t> number;
        Decoder(json).field(kLineKey, number);
        if (number && !gaps_.admit(*number, elapsed_ns_)) continue;
        numbered |= number.has_value();
        if (type == "part") {
            decoder_.add_part(json, line->size());
            if (!numbered) migration_.add_part(json);
        } else if (type == "point") {
            Decoder(json).fields_of(series_.emplace_back());
            if (series_.size() > kMostPoints) series_ = condense(series_, kMostPoints / 2);
        } else if (type == "workload") {
            WorkloadResult result;
            Decoder(json).fields_of(result);
            check(result);
            result.page_bytes = header_.host.page_bytes;
            result.series = std::move(series_);
            series_ = {};
            workload_ = std::move(result);
        } else if (type == "end") {
            if (lines_->next()) throw Error("more follows its end");
            Decoder(json).fields_of(ending_.emplace());
            return std::nullopt;
        } else if (type == "sample") {
            if (numbered) return close_sample(json);
            if (decoder_.has_a_task_twice()) gaps_.note_unnumbered(elapsed_ns_);
            Sample sample = close_sample(json);
            migration_.close_sample(json, sample);
            return sample;
        } else if (!warning_) {
            warning_ = fmt::format("line {} of {} is of no known type, and is skipped",
                                   lines_->number(), name_);
        }
    }
}

Sample RecordingReader::close_sample(JsonValue line) {
    Sample sample = decoder_.close_sample(line);
    migrate(sample, version_);
    sample.page_bytes = header_.host.page_bytes;
    sample.losses[kLossMissingLine] = gaps_.take_missing();
    samples_++;
    elapsed_ns_ += sample.duration_ns;
    return sample;
}

std::optional<std::string> RecordingReader::warning() const {
    const std::string gaps = gaps_.text();
    if (gaps.empty()) return warning_;
    return name_ + ' ' + gaps + (warning_ ? "; " + *warning_ : "");
}

void RecordingReader::skip(std::uint64_t samples) {
    gaps_.lose_count();
    while (samples_ < samples) {
        const std::optional<std::string_view> line = lines_->next();
        if (!line) return;
        if (!line->starts_with(R"({"type":"part")") && type_of(decoder_.parse(*line)) == "sample")
            samples_++;
    }
}

}  // namespace systoll
