#include "host/mappings.h"

#include <fmt/core.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <algorithm>
#include <cstdlib>

#include "base/text.h"
#include "host/mounts.h"
#include "host/untrusted_file.h"

namespace systoll {
namespace {

std::vector<MappedArea> areas_listed_in(const std::string& maps) {
    std::vector<MappedArea> areas;
    for (const std::string& line : split(read_file(maps).value_or(""), "\n")) {
        const std::vector<std::string> fields = split(line, " ");
        if (fields.size() < 5) continue;
        const auto hex = [](const std::string& text) {
            return std::strtoull(text.c_str(), nullptr, 16);
        };
        const std::size_t slash = line.find('/');
        areas.push_back(
            {hex(line),
             hex(line.substr(line.find('-') + 1)),
             hex(fields[2]),
             {to_number(fields[4]).value_or(0),
              device_number(hex(fields[3]), hex(fields[3].substr(fields[3].find(':') + 1)))},
             slash != std::string::npos ? line.substr(slash) : ""});
    }
    return areas;
}

// On btrfs and overlayfs, stat gives other numbers than /proc/PID/maps does. So the file is mapped
// for a moment, to compare like with like.
FileId id_when_mapped(const Fd& file) {
    struct stat about{};
    if (fstat(file.get(), &about) != 0) return {};
    // On hugetlbfs, less than a block cannot be unmapped.
    const auto bytes = static_cast<std::size_t>(about.st_blksize);
    void* const address =
        mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_NORESERVE, file.get(), 0);
    if (address == MAP_FAILED) return {};
    const std::vector<MappedArea> own = areas_listed_in("/proc/self/maps");
    const auto area = std::ranges::find_if(own, [&](const MappedArea& each) {
        return each.holds(reinterpret_cast<std::uintptr_t>(address));
    });
    munmap(address, bytes);
    return area != own.end() ? area->file : FileId{};
}

long filesystem_under(const Fd& file) {
    struct statfs about{};
    return fstatfs(file.get(), &about) == 0 ? about.f_type : 0;
}

}  // namespace

std::vector<MappedArea> areas_of(std::uint32_t pid) {
    return areas_listed_in(fmt::format("/proc/{}/maps", pid));
}

Fd open_area(std::uint32_t pid, const MappedArea& area) {
    // This takes CAP_SYS_ADMIN or CAP_CHECKPOINT_RESTORE.
    Fd file =
        open_regular(fmt::format("/proc/{}/map_files/{:x}-{:x}", pid, area.start, area.end), true);
    if (file) return file;
    file = open_regular(fmt::format("/proc/{}/root{}", pid, area.path));
    return id_when_mapped(file) == area.file ? std::move(file) : Fd();
}

bool is_same_file(const Fd& file, const FileId& seen) {
    FileId found = id_when_mapped(file);
    found.generation = seen.generation;
    // These give a deleted file's number to a new one, or use each number in every subvolume.
    const long type = filesystem_under(file);
    if (type == EXT4_SUPER_MAGIC || type == XFS_SUPER_MAGIC || type == BTRFS_SUPER_MAGIC)
        ioctl(file.get(), FS_IOC_GETVERSION, &found.generation);
    return found == seen;
}

bool is_on_overlay(const Fd& file) {
    return filesystem_under(file) == OVERLAYFS_SUPER_MAGIC;
}

}  // namespace systoll
