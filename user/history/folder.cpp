#include "history/folder.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "base/caller.h"
#include "base/error.h"
#include "base/private_file.h"
#include "store/line_encoder.h"

namespace systoll {
namespace {

constexpr const char* kGiveAFolder = "give --history a folder that you may write, or may make";

bool is_deleted(const Fd& file) {
    struct stat about{};
    return fstat(file.get(), &about) == 0 && about.st_nlink == 0;
}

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
    lock_ = create_private_file(folder_.get(), kLockName);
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

std::uint64_t HistoryFolder::adopt(const Catalog& catalog) {
    bounds_ = read_bounds(path_);
    for (const Entry* sample : catalog.samples()) widen_bounds(*sample);
    std::uint64_t end_ns = bounds_ ? bounds_->newest.end_ns : 0;
    for (const Entry* finding : catalog.findings()) end_ns = std::max(end_ns, finding->end_ns);
    for (const HistoryFile& file : catalog.files()) {
        if (file.entries.size() > 1) {
            const Entry& first = file.entries[1];
            retention_.note_file({file.name, first.series, first.first_ns,
                                  std::ranges::max(file.entries, {}, &Entry::end_ns).end_ns,
                                  first.from_unix_ns, file.bytes});
        } else if (std::ranges::count(catalog.damaged(), file.name) > 0) {
            // It holds no span that can be read, so it takes up room and expires as findings do.
            retention_.note_file({file.name, kFindingSeries, 0, end_ns, 0, file.bytes});
        } else {
            remove(file.name);  // a kill came before its first entry
        }
    }
    for (const Entry* finding : catalog.findings()) retention_.note_finding(*finding);
    return end_ns;
}

void HistoryFolder::set_header(const RecordingHeader& header) {
    std::string line = LineEncoder::header_line(kHistoryFormat, kHistoryVersion, header);
    if (line == header_line_) return;
    header_line_ = std::move(line);
    for (OpenFile& file : open_) file.fd.reset();
}

bool HistoryFolder::begins_file(const Label& label) const {
    const OpenFile& file = open_.at(label.series);
    if (!file.fd || is_deleted(file.fd)) return true;
    // Findings of one time stay together. A file of samples has no hole, so its ends say what it
    // holds.
    if (label.series == kFindingSeries)
        return label.end_ns > file.end_ns && retention_.is_complete(file);
    return label.first_ns != file.end_ns || retention_.is_complete(file);
}

void HistoryFolder::append(const Label& label, std::string entry) {
    OpenFile& file = open_.at(label.series);
    if (begins_file(label)) file = create(label, false);
    write_entry(file, label, std::move(entry));
    if (label.series == kFindingSeries) retention_.note_finding(label);
    if (label.series != 0) return;
    widen_bounds(label);
    bounds_file_.write(folder_, bounds_);
}

void HistoryFolder::add_partial_sum(const Label& label, std::string entry) {
    OpenFile file = create(label, true);
    write_entry(file, label, std::move(entry));
}

HistoryFolder::OpenFile HistoryFolder::create(const Label& first, bool is_partial) const {
    // A damaged file may have the name.
    for (const bool is_long : {is_partial, !is_partial}) {
        OpenFile file{{file_name_for(first, is_long), first.series, first.first_ns, first.end_ns,
                       first.from_unix_ns},
                      {}};
        file.fd = create_private_file(folder_.get(), file.name);
        if (const int code = errno; !file.fd && code != EEXIST)
            throw Error::system("cannot write to " + path_, code);
        if (file.fd) return file;
    }
    throw Error::system("cannot write " + file_name_for(first) + " in " + path_, EEXIST);
}

void HistoryFolder::write_entry(OpenFile& file, const Label& label, std::string entry) {
    if (file.bytes == 0) {
        Label header = label;
        header.series = kHeaderSeries;
        entry.insert(0, pack_entry(header, header_line_));
    }
    try {
        write_all(file.fd.get(), entry, path_);
    } catch (const Error&) {
        (void)!ftruncate(file.fd.get(), static_cast<off_t>(file.bytes));
        file.fd.reset();
        if (file.bytes == 0) remove(file.name);
        throw;
    }
    file.bytes += entry.size();
    file.end_ns = label.end_ns;
    retention_.note_file(file);
}

void HistoryFolder::widen_bounds(const Label& sample) {
    if (!bounds_) bounds_ = {sample, sample};
    if (sample.first_ns < bounds_->oldest.first_ns) bounds_->oldest = sample;
    if (sample.end_ns > bounds_->newest.end_ns) bounds_->newest = sample;
}

std::optional<std::uint8_t> HistoryFolder::expire(std::uint64_t now_ns,
                                                  const PendingSums& pending) {
    const StoredFile* oldest = retention_.oldest();
    const std::uint64_t first_ns = oldest != nullptr ? oldest->first_ns : kNever;
    const Retention::Verdict verdict = retention_.expire(now_ns, pending);
    has_dropped_past_ |= verdict.drops_past;
    oldest = retention_.oldest();
    if (bounds_ && (oldest != nullptr ? oldest->first_ns : kNever) != first_ns) {
        if (oldest == nullptr) {
            bounds_.reset();
        } else {
            bounds_->oldest = {.first_ns = oldest->first_ns,
                               .end_ns = oldest->end_ns,
                               .from_unix_ns = oldest->from_unix_ns,
                               .to_unix_ns = oldest->from_unix_ns};
        }
        bounds_file_.write(folder_, bounds_);
    }
    for (const std::string& name : verdict.names) {
        for (OpenFile& file : open_) {
            if (file.name == name) file.fd.reset();
        }
        remove(name);
    }
    return verdict.sum_early;
}

void HistoryFolder::remove(const std::string& name) const {
    unlinkat(folder_.get(), name.c_str(), 0);
}

}  // namespace systoll
