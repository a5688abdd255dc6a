#include "gen/residency.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

#include "base/error.h"
#include "base/units.h"

namespace systoll {

void make_cold(const IoFile& file, const Progress& progress) {
    progress("emptying the cache of " + file.label());
    fdatasync(file.fd());  // dirty pages cannot be dropped
    posix_fadvise(file.fd(), 0, 0, POSIX_FADV_DONTNEED);
}

void make_warm(const IoFile& file, std::uint64_t bytes, const Progress& progress) {
    fdatasync(file.fd());  // or writeback would compete with the run
    std::vector<char> chunk(1 << 20);
    for (std::uint64_t done = 0; done < bytes; done += chunk.size()) {
        progress(fmt::format("warming {}: {} of {}", file.label(),
                             format_bytes(static_cast<double>(done)),
                             format_bytes(static_cast<double>(bytes))));
        if (pread(file.fd(), chunk.data(), chunk.size(), static_cast<off_t>(done)) < 0) {
            const int code = errno;
            throw Error::system("cannot read " + file.label(), code);
        }
    }
}

std::optional<std::uint64_t> resident_pages(const IoFile& file, std::uint64_t bytes) {
    struct stat about{};
    const bool owns =
        geteuid() == 0 || (fstat(file.fd(), &about) == 0 && about.st_uid == geteuid());
    if (!owns && access(file.label().c_str(), W_OK) != 0) return std::nullopt;
    constexpr std::uint64_t kWindow = 1 << 30;
    std::uint64_t resident = 0;
    std::vector<unsigned char> pages;
    for (std::uint64_t offset = 0; offset < bytes; offset += kWindow) {
        const std::size_t length = std::min(kWindow, bytes - offset);
        void* window =
            mmap(nullptr, length, PROT_READ, MAP_SHARED, file.fd(), static_cast<off_t>(offset));
        if (window == MAP_FAILED) return std::nullopt;
        pages.resize((length + host_page_bytes() - 1) / host_page_bytes());
        const int result = mincore(window, length, pages.data());
        munmap(window, length);
        if (result != 0) return std::nullopt;
        resident +=
            std::ranges::count_if(pages, [](unsigned char page) { return (page & 1) != 0; });
    }
    return resident;
}

}  // namespace systoll
