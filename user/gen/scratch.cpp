#include "gen/scratch.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "base/error.h"
#include "base/units.h"

namespace systoll {
namespace {

constexpr std::string_view kPrefix = "systoll-scratch.";
constexpr const char* kMarker = "/made-by-systoll";

// Ours by name, owner, mode and marker, and no longer in use.
bool is_leftover(const std::filesystem::path& path) {
    struct stat about{};
    if (!path.filename().string().starts_with(kPrefix) || lstat(path.c_str(), &about) != 0)
        return false;
    if (!S_ISDIR(about.st_mode) || about.st_uid != geteuid() || (about.st_mode & 077) != 0)
        return false;
    const Fd marker(open((path.string() + kMarker).c_str(), O_RDONLY | O_NOFOLLOW | O_CLOEXEC));
    // It is written only once it is locked.
    return marker && lseek(marker.get(), 0, SEEK_END) > 0 &&
           flock(marker.get(), LOCK_EX | LOCK_NB) == 0;
}

void remove_leftovers(const std::string& parent) {
    std::error_code ignored;
    for (const auto& entry : std::filesystem::directory_iterator(parent, ignored)) {
        if (!is_leftover(entry.path())) continue;
        notify("removing " + entry.path().string() + ", left by an earlier run");
        std::filesystem::remove_all(entry.path(), ignored);
    }
}

}  // namespace

std::string temporary_directory() {
    const char* chosen = secure_getenv("TMPDIR");
    return chosen != nullptr && chosen[0] != '\0' ? chosen : "/var/tmp";
}

void require_space(const std::string& directory, std::uint64_t bytes) {
    struct statvfs space{};
    // Some filesystems report no size at all.
    if (statvfs(directory.c_str(), &space) != 0 || space.f_blocks == 0) return;
    const std::uint64_t free_bytes = space.f_bavail * space.f_frsize;
    if (free_bytes >= bytes) return;
    throw Error(fmt::format("not enough space: the files need {}, and {} has {} free",
                            format_bytes(static_cast<double>(bytes)), directory,
                            format_bytes(static_cast<double>(free_bytes))),
                "ask for less, or choose another --directory");
}

ScratchFolder::ScratchFolder(const std::string& parent)
    : path_(fmt::format("{}/{}XXXXXX", parent, kPrefix)) {
    remove_leftovers(parent);
    if (mkdtemp(path_.data()) == nullptr) {
        const int code = errno;
        throw Error::system("cannot create a scratch folder in " + parent, code,
                            "choose a writable folder with --directory");
    }
    marker_ = Fd(open((path_ + kMarker).c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
    // Without the marker the run can still go ahead; only a kill would leave the folder behind.
    if (marker_ && flock(marker_.get(), LOCK_EX) == 0) (void)!write(marker_.get(), "\n", 1);
}

ScratchFolder::~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
}

}  // namespace systoll
