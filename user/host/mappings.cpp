#include "host/mappings.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <cstdlib>

#include "base/text.h"

namespace systoll {

std::vector<MappedArea> areas_of(std::uint32_t pid) {
    std::vector<MappedArea> areas;
    for (const std::string& line :
         split(read_file(fmt::format("/proc/{}/maps", pid)).value_or(""), "\n")) {
        const std::vector<std::string> fields = split(line, " ");
        if (fields.size() < 5) continue;
        const auto hex = [](const std::string& text) {
            return std::strtoull(text.c_str(), nullptr, 16);
        };
        const std::size_t slash = line.find('/');
        areas.push_back({hex(line), hex(line.substr(line.find('-') + 1)), hex(fields[2]),
                         to_number(fields[4]).value_or(0),
                         slash != std::string::npos ? line.substr(slash) : ""});
    }
    return areas;
}

Fd open_area(std::uint32_t pid, const MappedArea& area) {
    Fd file = open_regular(fmt::format("/proc/{}/map_files/{:x}-{:x}", pid, area.start, area.end),
                           0, std::nullopt);
    return file ? std::move(file)
                : open_regular(fmt::format("/proc/{}/root{}", pid, area.path), 0, std::nullopt);
}

Fd open_regular(const std::string& path, int flags, std::optional<std::uint64_t> inode) {
    const Fd place(open(path.c_str(), O_PATH | O_CLOEXEC | flags));
    struct stat about{};
    if (!place || fstat(place.get(), &about) != 0 || !S_ISREG(about.st_mode) ||
        about.st_ino != inode.value_or(about.st_ino))
        return {};
    return Fd(open(fmt::format("/proc/self/fd/{}", place.get()).c_str(), O_RDONLY | O_CLOEXEC));
}

}  // namespace systoll
