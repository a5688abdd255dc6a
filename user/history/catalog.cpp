#include "history/catalog.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <map>

#include "base/error.h"

namespace systoll {
namespace {

namespace fs = std::filesystem;

constexpr const char* kOwnerOnly = "a history can be read only by its owner";

std::vector<std::string> file_names_in(const std::string& folder) {
    std::vector<std::string> names;
    std::error_code failed;
    for (fs::directory_iterator each(folder, failed), end; each != end; each.increment(failed)) {
        if (is_history_file_name(each->path().filename())) names.push_back(each->path().filename());
    }
    if (failed) throw Error::system("cannot read " + folder, failed.value(), kOwnerOnly);
    return names;
}

// A file is deleted only after its sum is written. So once a listing has shown nothing new, all
// that has gone is in a file that is open.
std::map<std::string, Fd> open_files_in(const std::string& folder) {
    constexpr int kMostListings = 16;
    raise_descriptor_limit();
    std::map<std::string, Fd> files;
    for (int listing = 0; listing < kMostListings; listing++) {
        const std::size_t known = files.size();
        for (const std::string& name : file_names_in(folder)) {
            if (files.contains(name)) continue;
            const std::string path = fs::path(folder) / name;
            Fd fd(open(path.c_str(), kHistoryReadFlags));
            if (const int code = errno; !fd && code != ENOENT && code != ELOOP)
                throw Error::system("cannot open " + path, code, kOwnerOnly);
            files[name] = std::move(fd);
        }
        if (files.size() == known) break;
    }
    return files;
}

}  // namespace

std::string read_at(const Fd& fd, std::uint64_t offset, std::size_t size) {
    std::string bytes(size, '\0');
    const ssize_t got = pread(fd.get(), bytes.data(), size, static_cast<off_t>(offset));
    bytes.resize(std::max<ssize_t>(0, got));
    return bytes;
}

std::string Entry::lines() const {
    return unpack_lines(read_at(file->fd, offset, packed_bytes));
}

bool is_history(const std::string& path) {
    std::error_code unknown;
    if (!fs::is_directory(path, unknown)) return false;
    return fs::exists(fs::path(path) / kLockName, unknown) || !file_names_in(path).empty();
}

Catalog::Catalog(const std::string& folder) {
    for (auto& [name, fd] : open_files_in(folder)) add(name, std::move(fd));
    for (const HistoryFile& file : files_) {
        for (const Entry& entry : file.entries) {
            if (entry.series < kLevels.size()) samples_.push_back(&entry);
            if (entry.series == kFindingSeries) findings_.push_back(&entry);
        }
    }
    for (Entries* entries : {&samples_, &findings_}) {
        std::ranges::sort(*entries, {}, [](const Entry* entry) {
            return std::tuple(entry->first_ns, -entry->series, kNever - entry->end_ns,
                              entry->index);
        });
    }
}

void Catalog::add(std::string name, Fd fd) {
    struct stat about{};
    if (!fd || fstat(fd.get(), &about) != 0 || !S_ISREG(about.st_mode)) return;
    if (!begins_like_an_entry(read_at(fd, 0, sizeof(Label)))) {
        damaged_.push_back(name);
        return;
    }
    HistoryFile& file = files_.emplace_back(
        HistoryFile{std::move(name), std::move(fd), static_cast<std::uint64_t>(about.st_size), {}});
    for (std::uint64_t offset = 0; offset + sizeof(Label) <= file.bytes;) {
        const std::optional<Label> label = read_label(read_at(file.fd, offset, sizeof(Label)));
        if (!label || (label->series == kHeaderSeries) != file.entries.empty()) {
            damaged_.push_back(file.name);
            return;
        }
        offset += sizeof(Label) + label->packed_bytes;
        if (offset <= file.bytes)
            file.entries.push_back(
                {*label, &file, file.entries.size(), offset - label->packed_bytes});
    }
}

}  // namespace systoll
