#include "base/private_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <climits>
#include <filesystem>

#include "base/caller.h"
#include "base/error.h"

namespace systoll {
namespace {

constexpr int kMostLinks = 40;  // as in the kernel

Error cannot_write_to(const std::string& name, int code) {
    return Error::system("cannot write to " + name, code,
                         "give a file in a folder that you may write");
}

std::filesystem::path folder_holding(const std::string& path) {
    return std::filesystem::path(path).parent_path() / ".";
}

// Another user's link could lead root to any file. In a folder such as /tmp, that user's file or
// FIFO may be there to read the output through a descriptor that is open already.
void refuse_if_planted(const std::string& path, const struct stat& about) {
    const std::optional<Caller> caller = sudo_caller();
    if (about.st_uid == 0 || about.st_uid == geteuid() || (caller && about.st_uid == caller->uid))
        return;
    const bool is_link = S_ISLNK(about.st_mode);
    struct stat folder{};
    if (!is_link && stat(folder_holding(path).c_str(), &folder) == 0 &&
        ((folder.st_mode & S_IWOTH) == 0 || folder.st_uid == about.st_uid))
        return;
    throw Error(fmt::format("{} is {} another user (uid {})", path,
                            is_link ? "a link made by" : "in a shared folder, and belongs to",
                            about.st_uid),
                "remove it, or choose another name");
}

bool stands_for_a_descriptor(const Fd& link) {
    struct statfs filesystem{};
    return fstatfs(link.get(), &filesystem) == 0 && filesystem.f_type == PROC_SUPER_MAGIC;
}

std::string target_of_link(const Fd& link) {
    std::string target(PATH_MAX, '\0');
    target.resize(std::max<ssize_t>(0, readlinkat(link.get(), "", target.data(), target.size())));
    return target;
}

}  // namespace

Fd create_private_file(int folder_fd, const std::string& name) {
    Fd file(openat(folder_fd, name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (file) give_to_caller(file.get());
    return file;
}

void create_private_folders(const std::string& path) {
    std::filesystem::path folder;
    for (const std::filesystem::path& part : std::filesystem::path(path)) {
        folder /= part;
        if (mkdir(folder.c_str(), 0700) == 0) {
            const Fd made(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
            give_to_caller(made.get());
        } else if (const int code = errno; code != EEXIST) {
            throw Error::system("cannot make the folder " + folder.string(), code,
                                "give one that you may write, or may make");
        }
    }
}

PrivateFile::PrivateFile(std::string path, bool replace) : name_(path), path_(std::move(path)) {
    open_path(replace);
    if (!file_) throw cannot_write_to(name_, errno);
}

PrivateFile::PrivateFile(int fd) : name_("the output"), file_(fcntl(fd, F_DUPFD_CLOEXEC, 0)) {}

PrivateFile::~PrivateFile() {
    if (state_ == State::kNew) unlink(path_.c_str());
}

// Links are followed one at a time, to see who made each.
void PrivateFile::open_path(bool replace) {
    constexpr int kToWrite = O_WRONLY | O_CLOEXEC | O_NOCTTY;
    for (int links = 0; links < kMostLinks; links++) {
        file_ = create_private_file(AT_FDCWD, path_);
        if (file_) state_ = State::kNew;
        if (file_ || errno != EEXIST) return;
        const Fd place(open(path_.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
        struct stat about{};
        if (!place || fstat(place.get(), &about) != 0) return;
        if (S_ISLNK(about.st_mode) && stands_for_a_descriptor(place)) {
            file_ = Fd(open(path_.c_str(), kToWrite | O_APPEND));
            return;
        }
        refuse_if_planted(path_, about);
        if (S_ISLNK(about.st_mode)) {
            path_ = std::filesystem::path(path_).replace_filename(target_of_link(place));
            continue;
        }
        if (!replace && (S_ISREG(about.st_mode) || S_ISBLK(about.st_mode)))
            throw Error(name_ + " exists", "choose another name, or add --force");
        if (S_ISREG(about.st_mode)) state_ = State::kOld;
        file_ = Fd(open(path_.c_str(), kToWrite | O_NOFOLLOW));
        return;
    }
    errno = ELOOP;
}

void PrivateFile::take_over() {
    (void)!fchown(fd(), geteuid(), static_cast<gid_t>(-1));
    give_to_caller(fd());
    if (fchmod(fd(), 0600) != 0)
        notify(fmt::format("warning: cannot make {} private: {}", name_, errno_text(errno)));
    if (ftruncate(fd(), 0) != 0) throw cannot_write_to(name_, errno);
    state_ = State::kWritten;
}

void PrivateFile::write(std::string_view data) {
    if (state_ == State::kOld) take_over();
    write_all(fd(), data, name_);
    if (state_ == State::kNew) state_ = State::kWritten;
}

void PrivateFile::cut_to(std::uint64_t bytes) const {
    if (state_ == State::kWritten) (void)!ftruncate(fd(), static_cast<off_t>(bytes));
}

}  // namespace systoll
