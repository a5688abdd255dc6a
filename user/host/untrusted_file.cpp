#include "host/untrusted_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <utility>

namespace systoll {

Fd open_regular(const std::string& path, bool follow) {
    const Fd place(open(path.c_str(), O_PATH | O_CLOEXEC | (follow ? 0 : O_NOFOLLOW)));
    struct stat about{};
    if (!place || fstat(place.get(), &about) != 0 || !S_ISREG(about.st_mode)) return {};
    // Without O_NONBLOCK, its owner could make this wait by holding a lease.
    return Fd(open(fmt::format("/proc/self/fd/{}", place.get()).c_str(),
                   O_RDONLY | O_NONBLOCK | O_CLOEXEC));
}

std::optional<std::string> read_regular(const Fd& file, std::uint64_t most_bytes) {
    struct stat about{};
    if (fstat(file.get(), &about) != 0 || std::cmp_greater(about.st_size, most_bytes))
        return std::nullopt;
    std::string text(about.st_size, '\0');
    const ssize_t size = pread(file.get(), text.data(), text.size(), 0);
    if (size < 0) return std::nullopt;
    text.resize(size);
    return text;
}

}  // namespace systoll
