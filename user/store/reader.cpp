#include "store/reader.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <bit>
#include <set>

#include "base/units.h"
#include "core/subject.h"
#include "store/decoder.h"
#include "store/use_records.h"

namespace systoll {
namespace {

using Json = nlohmann::json;

constexpr const char* kHowToMake = "give a file made by systoll record or --record";
constexpr std::size_t kMostContainers = 200'000;
constexpr std::size_t kMostPoints = 1 << 18;

// The parser would build all of a document before anything could object to it.
void check_shape(std::string_view line) {
    int depth = 0;
    std::size_t containers = 0;
    bool quoted = false;
    for (std::size_t i = 0; i < line.size(); i++) {
        const char c = line[i];
        if (c == '"') {
            quoted = !quoted;
        } else if (quoted) {
            i += c == '\\' ? 1 : 0;
        } else if (c == '[' || c == '{') {
            if (++depth > kDeepestNesting) throw OverLimit("a line is nested more than 16 deep");
            if (++containers > kMostContainers)
                throw OverLimit("a line has more than 200,000 arrays and objects");
        } else if (c == ']' || c == '}') {
            depth--;
        }
    }
}

Json parse(std::string_view line) {
    check_shape(line);
    Json json = Json::parse(line, nullptr, false);
    if (!json.is_object()) throw Error("a line is cut short, or is not a JSON object");
    return json;
}

template <typename... Values>
void decode(const Json& json, Values&... values) {
    Decoder decoder(json);
    (describe(decoder, values), ...);
}

std::string type_of(const Json& json) {
    std::string type;
    Decoder(json).field("type", type);
    return type;
}

void check(const WorkloadResult& result) {
    const bool sound = (result.calls.empty() || result.calls.rbegin()->first < CALL_COUNT) &&
                       result.latencies.size() <= 64;
    if (!sound) throw Error("the workload's syscalls or operations are not known ones");
}

// As when the line between two samples' parts is missing. A pid that was reused has a new start.
bool has_a_task_twice(const std::vector<TaskRecord>& tasks) {
    std::set<std::pair<std::uint32_t, std::optional<TaskId>>> seen;
    return std::ranges::any_of(tasks, [&](const TaskRecord& task) {
        return !seen.insert({task.pid, task.thread}).second && !task.start_ns && !task.gone;
    });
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
    const Json json = parse(*line);
    if (json.contains("schema")) throw Error("it is a report, which cannot be read back");
    std::string format;
    std::uint64_t version = 0;
    Decoder(json).field("format", format);
    Decoder(json).field("version", version);
    if (format != kFormatName || version == 0)
        throw Error("its first line does not say that it is one");
    if (version > kFormatVersion) {
        throw Error(fmt::format("{} is in format {}, and this systoll reads up to format {}", name_,
                                version, kFormatVersion),
                    "use a newer systoll");
    }
    decode(json, header_);
    if (!std::has_single_bit(header_.host.page_bytes) || header_.host.page_bytes > 1 << 20)
        throw Error("it gives no page size");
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
    Sample sample;
    std::vector<TaskRecord> tasks;
    std::vector<UseRecord> uses;
    std::size_t other_records = 0;
    bool numbered = false;
    for (std::size_t bytes = 0;;) {
        const std::optional<std::string_view> line = lines_->next();
        if (!line) throw Error("it has no end: it was cut short, or is still being written");
        const Json json = parse(*line);
        const std::string type = type_of(json);
        std::optional<std::uint64_t> number;
        Decoder(json).field(kLineKey, number);
        if (number && !gaps_.admit(*number, elapsed_ns_)) continue;
        numbered |= number.has_value();
        if (type == "part") {
            bytes += line->size();
            Decoder in(json);
            in.field("tasks", tasks);
            in.field("uses", uses);
            for (const Subject* subject : subjects())
                other_records += subject->read_lists(in, sample);
            if (bytes > kLargestSample || tasks.size() + uses.size() + other_records > kMostRecords)
                throw OverLimit(
                    "a sample is larger than 256 MiB, or has over 250,000 tasks and files");
        } else if (type == "point") {
            decode(json, series_.emplace_back());
            if (series_.size() > kMostPoints) series_ = condense(series_, kMostPoints / 2);
        } else if (type == "workload") {
            WorkloadResult result;
            decode(json, result);
            check(result);
            result.page_bytes = header_.host.page_bytes;
            result.series = std::move(series_);
            series_ = {};
            workload_ = std::move(result);
        } else if (type == "end") {
            if (lines_->next()) throw Error("more follows its end");
            decode(json, ending_.emplace());
            return std::nullopt;
        } else if (type == "sample") {
            SampleFrame frame;
            decode(json, frame, sample);
            Decoder in(json);
            for (const Subject* subject : subjects()) subject->read(in, sample);
            if (!numbered && has_a_task_twice(tasks)) gaps_.note_unnumbered(elapsed_ns_);
            restore_uses(std::move(uses), sample);
            return close_sample(frame, std::move(sample), std::move(tasks));
        } else if (!warning_) {
            warning_ = fmt::format("line {} of {} is of no known type, and is skipped",
                                   lines_->number(), name_);
        }
    }
}

Sample RecordingReader::close_sample(const SampleFrame& frame, Sample sample,
                                     std::vector<TaskRecord> tasks) {
    if (frame.full) baseline_.forget();
    baseline_.restore(std::move(tasks), frame.step_ns, sample);
    sample.page_bytes = header_.host.page_bytes;
    sample.losses[kLossMissingLine] = gaps_.take_missing();
    was_full_ = frame.full;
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
        if (!line->starts_with(R"({"type":"part")") && type_of(parse(*line)) == "sample")
            samples_++;
    }
}

}  // namespace systoll
