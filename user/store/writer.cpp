#include "store/writer.h"

#include <unistd.h>

#include <csignal>

#include "base/error.h"
#include "base/gzip.h"
#include "store/lines.h"

namespace systoll {
namespace {

constexpr std::uint64_t kFullEvery = 60;

PrivateFile open_to_record(const std::string& path, bool overwrite) {
    if (path != "-") return {path, overwrite};
    if (isatty(STDOUT_FILENO) != 0)
        throw Error::usage("a recording is not for a terminal", "give a file");
    return PrivateFile(STDOUT_FILENO);
}

}  // namespace

RecordingWriter::RecordingWriter(const std::string& path, bool overwrite, RecordingHeader header)
    : header_(std::move(header)), file_(open_to_record(path, overwrite)) {
    (void)std::signal(SIGXFSZ, SIG_IGN);  // a limit on file size is then an error like a full disk
}

void RecordingWriter::write(const Sample& sample) {
    append(encoder_.lines_of(sample, samples_ % kFullEvery == 0));
    samples_++;
}

void RecordingWriter::write(const SeriesPoint& point) {
    append(encoder_.line_of("point", point));
}

void RecordingWriter::write(const WorkloadResult& result) {
    append(encoder_.line_of("workload", result));
}

void RecordingWriter::finish(const Ending& ending) {
    append(encoder_.line_of("end", ending));
}

void RecordingWriter::begin() {
    const std::string packed = gzip(LineEncoder::header_line(kFormatName, kFormatVersion, header_));
    file_.write(packed);
    bytes_ = packed.size();
}

void RecordingWriter::append(const std::string& lines) {
    if (bytes_ == 0) begin();
    const std::string packed = gzip(lines);
    try {
        file_.write(packed);
    } catch (const Error& error) {
        file_.cut_to(bytes_);
        throw Error(std::string(error.what()) + "; the intervals before this one are saved",
                    "make room, or record elsewhere");
    }
    bytes_ += packed.size();
}

}  // namespace systoll
