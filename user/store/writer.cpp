#include "store/writer.h"

#include <unistd.h>
#include <zlib.h>

#include <csignal>

#include "base/error.h"
#include "store/lines.h"

namespace systoll {
namespace {

constexpr std::uint64_t kFullEvery = 60;

std::string gzip(const std::string& text) {
    z_stream stream{};
    // Short matches among random digits cost more than they save, and Z_FILTERED passes them over.
    if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, kGzipWindow, 8, Z_FILTERED) !=
        Z_OK)
        throw std::bad_alloc();
    std::string packed(deflateBound(&stream, text.size()), '\0');
    stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(text.data()));
    stream.avail_in = text.size();
    stream.next_out = reinterpret_cast<Bytef*>(packed.data());
    stream.avail_out = packed.size();
    deflate(&stream, Z_FINISH);
    packed.resize(stream.total_out);
    deflateEnd(&stream);
    return packed;
}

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
