#include "history/folder.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "base/caller.h"
#include "base/error.h"
#include "store/line_encoder.h"

namespace systoll {
namespace {

constexpr int kNewFile = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;
constexpr const char* kGiveAFolder = "give --history a folder that you may write, or may make";

}  // namespace

HistoryFolder::HistoryFolder(std::string path, Keep keep)
    : path_(std::move(path)), retention_(keep) {
    (void)std::signal(SIGXFSZ, SIG_IGN);  // a limit on file size is then an error like a full disk
    const bool is_new = mkdir(path_.c_str(), 0700) == 0;
    if (is_new || errno == EEXIST)
        folder_ =
            Fd(open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC | (is_new ? O_NOFOLLOW : 0)));
    if (const int code = errno; !folder_)
        throw Error::system("cannot keep a history in " + path_, code, kGiveAFolder);
    if (is_new) give_to_caller(folder_.get());
    lock();
}

// Unlike flock's, this lock is not shared with children, which may outlive a writer.
void HistoryFolder::lock() {
    lock_ = Fd(openat(folder_.get(), kLockName, kNewFile, 0600));
    if (lock_) give_to_caller(lock_.get());
    if (!lock_ && errno == EEXIST)
        lock_ =
            Fd(openat(folder_.get(), kLockName, O_WRONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
    if (const int code = errno; !lock_)
        throw Error::system("cannot keep a history in " + path_, code, kGiveAFolder);
    struct flock whole{};
    whole.l_type = F_WRLCK;
    if (fcntl(lock_.get(), F_SETLK, &whole) == 0) return;
    if (const int code = errno; code != EAGAIN && code != EACCES)
        throw Error::system("cannot lock " + path_, code, "give a folder on a local filesystem");
    fcntl(lock_.get(), F_GETLK, &whole);
    throw Error(
        fmt::format("another systoll{} is writing {}",
                    whole.l_pid > 0 ? fmt::format(" (process {})", whole.l_pid) : "", path_),
        "stop that one, or give another folder");
}

void HistoryFolder::adopt(const Catalog& catalog) {
    for (const HistoryFile& file : catalog.files()) {
        if (file.entries.size() > 1) {
            retention_.note_file({file.name, file.entries[1].series, file.entries[1].first_ns,
                                  std::ranges::max(file.entries, {}, &Entry::end_ns).end_ns,
                                  file.bytes});
        } else if (std::ranges::count(catalog.damaged(), file.name) == 0) {
            remove(file.name);  // a kill came before its first entry
        }
    }
    for (const Entry* finding : catalog.findings()) retention_.note_finding(*finding);
}

void HistoryFolder::set_header(const RecordingHeader& header) {
    std::string line = LineEncoder::header_line(kHistoryFormat, kHistoryVersion, header);
    if (line == header_line_) return;
    header_line_ = std::move(line);
    for (OpenFile& file : open_) file.fd.reset();
}

void HistoryFolder::append(const Label& label, std::string_view lines) {
    OpenFile& file = open_.at(label.series);
    std::string bytes = pack_entry(label, lines);
    // Findings of one time stay together, since a file is named by its first place.
    if (label.series == kFindingSeries && label.end_ns > file.end_ns &&
        retention_.is_complete(file))
        file.fd.reset();
    if (!file.fd) {
        Label header = label;
        header.series = kHeaderSeries;
        bytes.insert(0, pack_entry(header, header_line_));
        const std::string name = file_name_for(label);
        file = {{name, label.series, label.first_ns},
                Fd(openat(folder_.get(), name.c_str(), kNewFile, 0600))};
        if (const int code = errno; !file.fd) throw Error::system("cannot write to " + path_, code);
        give_to_caller(file.fd.get());
    }
    try {
        write_all(file.fd.get(), bytes, path_);
    } catch (const Error&) {
        (void)!ftruncate(file.fd.get(), static_cast<off_t>(file.bytes));
        file.fd.reset();
        if (file.bytes == 0) remove(file.name);
        throw;
    }
    file.bytes += bytes.size();
    file.end_ns = label.end_ns;
    retention_.note_file(file);
    if (label.series == kFindingSeries) retention_.note_finding(label);
    if (label.series != kFindingSeries && retention_.is_complete(file)) file.fd.reset();
}

void HistoryFolder::expire(std::uint64_t now_ns) {
    for (const std::string& name : retention_.expire(now_ns)) {
        for (OpenFile& file : open_) {
            if (file.name == name) file.fd.reset();
        }
        remove(name);
    }
}

void HistoryFolder::remove(const std::string& name) const {
    unlinkat(folder_.get(), name.c_str(), 0);
}

}  // namespace systoll
