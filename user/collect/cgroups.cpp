#include "collect/cgroups.h"

#include <fmt/core.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/text.h"

namespace systoll {
namespace {

constexpr std::size_t kMostNames = 16384;
constexpr int kMostTries = 8;

long filesystem_of(const std::string& path) {
    struct statfs about{};
    return statfs(path.c_str(), &about) == 0 ? about.f_type : 0;
}

// Where the hierarchy is not mounted, the path has to be taken on trust.
bool may_be(const std::string& path, std::uint64_t id) {
    try {
        return cgroup_id(path) == id;
    } catch (const Error&) {
        return true;
    }
}

}  // namespace

std::uint64_t cgroup_id(const std::string& given) {
    const std::string remedy =
        "give a cgroup v2 folder, or the path after '0::' in /proc/PID/cgroup";
    for (const char* mount : {"", "/sys/fs/cgroup/", "/sys/fs/cgroup/unified/"}) {
        const std::string path = mount + given;
        const long filesystem = filesystem_of(path);
        if (filesystem == CGROUP_SUPER_MAGIC) {
            throw Error(
                fmt::format("{} is in a cgroup v1 hierarchy, which systoll cannot follow", given),
                remedy);
        }
        struct stat about{};
        if (filesystem == CGROUP2_SUPER_MAGIC && stat(path.c_str(), &about) == 0 &&
            S_ISDIR(about.st_mode)) {
            return about.st_ino;
        }
    }
    throw Error(fmt::format("there is no cgroup {}", given), remedy);
}

const std::string& CgroupNames::path_of(std::uint64_t id, std::uint32_t pid) {
    if (names_.size() > kMostNames) names_.clear();
    Name& name = names_[id];
    if (!name.path.empty() || pid == 0 || name.tries >= kMostTries) return name.path;
    for (const std::string& line :
         split(read_file(fmt::format("/proc/{}/cgroup", pid)).value_or(""), "\n")) {
        if (!line.starts_with("0::")) continue;
        name.tries++;
        if (may_be(line.substr(3), id)) name.path = line.substr(3);
    }
    return name.path;
}

}  // namespace systoll
