// Reads a recording, one Sample at a time.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "store/gaps.h"
#include "store/line_decoder.h"
#include "store/lines.h"
#include "store/migration.h"

namespace systoll {

// The file is something else altogether.
struct NotARecording : Error {
    using Error::Error;
};

class RecordingReader {
public:
    // "-" is standard input. Throws unless it is a recording that this release can read.
    explicit RecordingReader(const std::string& path);
    RecordingReader(Fd file, std::string name);

    [[nodiscard]] const RecordingHeader& header() const { return header_; }

    // Absent at the end, or at damage. Throws if the file is past a limit.
    std::optional<Sample> next();
    // Whether the last Sample needed none before it.
    [[nodiscard]] bool was_full() const { return decoder_.was_full(); }
    // Passes over that many without parsing them. The next must then be a full one.
    void skip(std::uint64_t samples);

    // These are known at the end.
    [[nodiscard]] const std::optional<WorkloadResult>& workload() const { return workload_; }
    [[nodiscard]] std::optional<std::string> warning() const;
    // Absent if the file is damaged or unfinished.
    [[nodiscard]] const std::optional<Ending>& ending() const { return ending_; }

private:
    void read_header();
    std::optional<Sample> read_sample();
    Sample close_sample(JsonValue line);

    std::string name_;
    std::optional<Lines> lines_;
    RecordingHeader header_;
    LineDecoder decoder_;
    std::uint64_t version_ = 0;
    Migration migration_;
    Gaps gaps_;
    std::uint64_t elapsed_ns_ = 0;
    std::uint64_t samples_ = 0;
    bool ended_ = false;
    std::vector<SeriesPoint> series_;
    std::optional<WorkloadResult> workload_;
    std::optional<std::string> warning_;
    std::optional<Ending> ending_;
};

}  // namespace systoll
