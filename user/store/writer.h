// Writes a recording. Each Sample is a whole gzip member, written at once, so whatever ends the
// program, all that came before can be read.
#pragma once

#include <cstdint>
#include <string>

#include "base/private_file.h"
#include "store/line_encoder.h"

namespace systoll {

class RecordingWriter {
public:
    // Refuses a file that exists, unless `overwrite`. Even then it keeps what it holds until there
    // is something to put in its place. "-" is standard output.
    RecordingWriter(const std::string& path, bool overwrite, RecordingHeader header);

    void write(const Sample& sample);
    void write(const SeriesPoint& point);
    void write(const WorkloadResult& result);
    void finish(const Ending& ending = {});

    [[nodiscard]] std::uint64_t samples() const { return samples_; }
    [[nodiscard]] std::uint64_t bytes() const { return bytes_; }

private:
    void begin();
    void append(const std::string& lines);

    RecordingHeader header_;
    PrivateFile file_;
    LineEncoder encoder_{true};
    std::uint64_t samples_ = 0;
    std::uint64_t bytes_ = 0;
};

}  // namespace systoll
