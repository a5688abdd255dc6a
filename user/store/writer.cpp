#include "store/writer.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <csignal>

#include "base/caller.h"
#include "base/error.h"

namespace systoll {
namespace {

constexpr std::uint64_t kFullEvery = 60;
constexpr int kGzipWindow = 15 + 16;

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

bool is_regular(int fd) {
    struct stat about{};
    return fstat(fd, &about) == 0 && S_ISREG(about.st_mode);
}

}  // namespace

RecordingWriter::RecordingWriter(std::string path, bool overwrite, RecordingHeader header)
    : path_(std::move(path)), header_(std::move(header)) {
    (void)std::signal(SIGXFSZ, SIG_IGN);  // a limit on file size is then an error like a full disk
    if (path_ == "-") {
        if (isatty(STDOUT_FILENO) != 0)
            throw Error::usage("a recording is not for a terminal", "give a file");
        file_ = Fd(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0));
        return;
    }
    file_ = Fd(open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    created_ = static_cast<bool>(file_);
    if (!created_ && errno == EEXIST) {
        struct stat about{};
        const bool is_stream =
            stat(path_.c_str(), &about) == 0 && !S_ISREG(about.st_mode) && !S_ISBLK(about.st_mode);
        if (!overwrite && !is_stream)
            throw Error(path_ + " exists", "choose another name, or add --force");
        file_ = Fd(open(path_.c_str(), O_WRONLY | O_CLOEXEC | O_NOCTTY));
    }
    if (!file_) {
        const int code = errno;
        throw Error::system("cannot write to " + path_, code,
                            "give a file in a folder that you may write");
    }
    if (created_) give_to_caller(file_.get());
}

RecordingWriter::~RecordingWriter() {
    if (created_ && bytes_ == 0) unlink(path_.c_str());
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
    if (path_ != "-" && is_regular(file_.get()) &&
        (fchmod(file_.get(), 0600) != 0 || ftruncate(file_.get(), 0) != 0))
        throw Error::system("cannot replace " + path_);
    const std::string packed = gzip(LineEncoder::header_line(kFormatName, kFormatVersion, header_));
    write_all(file_.get(), packed, path_);
    bytes_ = packed.size();
}

void RecordingWriter::append(const std::string& lines) {
    if (bytes_ == 0) begin();
    const std::string packed = gzip(lines);
    try {
        write_all(file_.get(), packed, path_);
    } catch (const Error& error) {
        if (path_ != "-") (void)!ftruncate(file_.get(), static_cast<off_t>(bytes_));
        throw Error(std::string(error.what()) + "; the intervals before this one are saved",
                    "make room, or record elsewhere");
    }
    bytes_ += packed.size();
}

}  // namespace systoll
