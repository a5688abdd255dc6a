#include "gen/io_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "base/error.h"
#include "base/units.h"
#include "gen/pattern.h"

namespace systoll {
namespace {

constexpr std::size_t kSignatureBytes = 512;

// The user's own file, which begins with the pattern.
bool is_made_by_gen(int fd, const struct stat& about) {
    std::array<char, kSignatureBytes> start{};
    return S_ISREG(about.st_mode) && about.st_uid == geteuid() &&
           pread(fd, start.data(), start.size(), 0) == std::ssize(start) && !find_damage(start, 0);
}

Error cannot(const std::string& what, const std::string& name, const std::string& remedy = {}) {
    const int code = errno;
    return Error::system(fmt::format("cannot {} {}", what, name), code, remedy);
}

}  // namespace

std::uint64_t foreign_bytes_at(const std::string& path) {
    struct stat about{};
    if (stat(path.c_str(), &about) != 0 || !(S_ISREG(about.st_mode) || S_ISBLK(about.st_mode)))
        return 0;
    const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (is_made_by_gen(file.get(), about)) return 0;
    return static_cast<std::uint64_t>(std::max<off_t>(0, lseek(file.get(), 0, SEEK_END)));
}

IoFile IoFile::nameless(const std::string& directory) {
    IoFile file;
    file.label_ = "the scratch file in " + directory;
    file.directory_ = directory;
    file.scratch_ = file.is_new_ = true;
    file.fd_ = Fd(open(directory.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600));
    if (!file.fd_ && errno == EOPNOTSUPP) {
        std::string path = directory + "/systoll-scratch.XXXXXX";
        file.fd_ = Fd(mkostemp(path.data(), O_CLOEXEC));
        if (file.fd_) unlink(path.c_str());
    }
    if (!file.fd_)
        throw cannot("create a scratch file in", directory,
                     "choose a writable folder with --directory");
    return file;
}

IoFile IoFile::named(const std::string& path, const FileUse& use) {
    IoFile file;
    file.label_ = path;
    file.directory_ = std::filesystem::absolute(path).parent_path();
    if (access(path.c_str(), F_OK) == 0) {
        file.open_existing(use);
        return file;
    }
    // A mistyped device must not become a file in memory.
    if ((file.directory_ + '/').starts_with("/dev/") && !file.directory_.starts_with("/dev/shm")) {
        throw Error("there is no device " + path,
                    "check the name; /dev/nullb0 needs the null_blk module");
    }
    file.fd_ = Fd(open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (!file.fd_) throw cannot("create", path, "choose a folder that you may write");
    flock(file.fd(), LOCK_EX | LOCK_NB);
    file.scratch_ = true;
    file.remove_ = !use.keep;
    file.lay_out(kSignatureBytes, [](const std::string&) {});
    file.is_new_ = true;
    return file;
}

void IoFile::open_existing(const FileUse& use) {
    struct stat about{};
    if (stat(label_.c_str(), &about) != 0) throw cannot("examine", label_);
    device_ = S_ISBLK(about.st_mode);
    if (!device_ && !S_ISREG(about.st_mode))
        throw Error(label_ + " is neither a regular file nor a block device");
    fd_ = Fd(open(label_.c_str(), O_RDONLY | O_CLOEXEC));
    if (!fd_) throw cannot("open", label_);

    scratch_ = is_made_by_gen(fd(), about);
    if (scratch_) {
        fd_ = reopen(O_RDWR);
        if (flock(fd(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
            throw Error(label_ + " is in use by another systoll", "choose another --filename");
        }
        notify(label_ + " was left by an earlier run; using it again");
        remove_ = !use.keep;
        return;
    }
    if (use.writing_pattern.empty()) return;
    if (device_) claim_device();
    if (!use.destroy_data) {
        throw Error(
            fmt::format("{} exists, and --rw={} would overwrite it", label_, use.writing_pattern),
            "name a new file, or add --destroy-data if its contents may be lost");
    }
}

// The kernel refuses an exclusive open while the device or any partition of it is in use, in any
// mount namespace. Holding the claim also keeps it from being mounted during the run.
void IoFile::claim_device() {
    Fd claim(open(label_.c_str(), O_RDONLY | O_EXCL | O_CLOEXEC));
    if (!claim && errno == EBUSY)
        throw Error(label_ + " is mounted or otherwise in use",
                    "systoll never writes to such a device; unmount it first");
    if (!claim) throw cannot("open", label_);
    fd_ = std::move(claim);
}

IoFile::IoFile(IoFile&& other) noexcept
    : label_(std::move(other.label_)),
      directory_(std::move(other.directory_)),
      fd_(std::move(other.fd_)),
      scratch_(other.scratch_),
      device_(other.device_),
      is_new_(other.is_new_),
      remove_(std::exchange(other.remove_, false)) {}

IoFile::~IoFile() {
    // Only if the name still leads to this file.
    struct stat ours{};
    struct stat named{};
    if (remove_ && fstat(fd(), &ours) == 0 && lstat(label_.c_str(), &named) == 0 &&
        ours.st_ino == named.st_ino)
        unlink(label_.c_str());
}

std::uint64_t IoFile::bytes() const {
    const off_t end = lseek(fd(), 0, SEEK_END);
    if (end < 0) throw cannot("find the size of", label_);
    return static_cast<std::uint64_t>(end);
}

Fd IoFile::reopen(int flags) const {
    Fd again(open(fmt::format("/proc/self/fd/{}", fd()).c_str(), flags | O_CLOEXEC));
    if (again) return again;
    if (errno == EINVAL && (flags & O_DIRECT) != 0) {
        throw Error("direct I/O is not supported for " + label_,
                    "the nearest mode is --cache=fadvise");
    }
    throw cannot("open", label_);
}

void IoFile::lay_out(std::uint64_t bytes, const Progress& progress) {
    is_new_ = false;
    std::string chunk;
    for (std::uint64_t done = this->bytes(); done < bytes; done += chunk.size()) {
        progress(fmt::format("laying out {}: {} of {}", label_,
                             format_bytes(static_cast<double>(done)),
                             format_bytes(static_cast<double>(bytes))));
        chunk.resize(std::min<std::uint64_t>(bytes - done, 1 << 20));
        fill_pattern(chunk, done);
        write_all(fd(), chunk, label_);
    }
}

// As in fio, a filesystem that cannot allocate is no failure.
void IoFile::allocate(std::uint64_t bytes, const std::string& how) {
    is_new_ = false;
    if (how == "none" || how == "0") return;
    const auto length = static_cast<off_t>(bytes);
    if (how == "truncate") {
        if (ftruncate(fd(), length) != 0) throw cannot("extend", label_);
    } else if (fallocate(fd(), how == "keep" ? FALLOC_FL_KEEP_SIZE : 0, 0, length) != 0 &&
               errno != EOPNOTSUPP) {
        throw cannot("allocate", label_, "free some space, or lower --size");
    }
}

}  // namespace systoll
