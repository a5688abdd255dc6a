#include "gen/scratch_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <random>

#include "base/error.h"
#include "base/units.h"

namespace systoll {
namespace {

Fd open_nameless(const std::string& directory) {
    Fd file(open(directory.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600));
    if (!file && errno == EOPNOTSUPP) {
        std::string path = directory + "/systoll-scratch.XXXXXX";
        file = Fd(mkostemp(path.data(), O_CLOEXEC));
        if (file) unlink(path.c_str());
    }
    if (!file) {
        const int code = errno;
        throw Error::system("cannot create a scratch file in " + directory, code,
                            "choose a writable folder with --directory");
    }
    return file;
}

void require_space(const Fd& file, const std::string& directory, std::uint64_t bytes) {
    struct statvfs space{};
    // Some filesystems report no size at all.
    if (fstatvfs(file.get(), &space) != 0 || space.f_blocks == 0) return;
    const std::uint64_t free_bytes = space.f_bavail * space.f_frsize;
    if (free_bytes >= bytes) return;
    throw Error(fmt::format("the scratch file needs {}, and {} has {} free",
                            format_bytes(static_cast<double>(bytes)), directory,
                            format_bytes(static_cast<double>(free_bytes))),
                "lower --size, or choose another --directory");
}

}  // namespace

Fd make_scratch_file(const std::string& directory, std::uint64_t bytes) {
    Fd file = open_nameless(directory);
    require_space(file, directory, bytes);
    // Not zeros, which some filesystems do not store.
    std::string block(std::min<std::uint64_t>(bytes, 1 << 20), '\0');
    std::minstd_rand random(std::random_device{}());
    std::ranges::generate(block, [&] { return static_cast<char>(random() >> 8); });
    for (std::uint64_t written = 0; written < bytes; written += block.size()) {
        write_all(file.get(), std::string_view(block).substr(0, bytes - written),
                  "the scratch file in " + directory);
    }
    return file;
}

}  // namespace systoll
