#include "host/cgroups.h"

#include <fmt/core.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <algorithm>
#include <filesystem>
#include <span>
#include <utility>

#include "base/error.h"

namespace systoll {
namespace {

constexpr std::size_t kMostNames = 16384;

long filesystem_of(const std::string& path) {
    struct statfs about{};
    return statfs(path.c_str(), &about) == 0 ? about.f_type : 0;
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

std::vector<LiveCgroup> live_cgroups() {
    std::string mount = "/sys/fs/cgroup";
    if (filesystem_of(mount) != CGROUP2_SUPER_MAGIC) mount += "/unified";
    if (filesystem_of(mount) != CGROUP2_SUPER_MAGIC)
        throw Error("containers, pods and units are found through cgroup v2, which is not mounted",
                    "mount it on /sys/fs/cgroup; in a container, bind the host's there");
    std::vector<LiveCgroup> found{{0, ""}};
    // One may go while it is listed, which must not end the walk.
    for (std::size_t parent = 0; parent < found.size(); parent++) {
        std::error_code gone;
        for (std::filesystem::directory_iterator each(mount + found[parent].path, gone), end;
             each != end; each.increment(gone)) {
            struct stat about{};
            if (each->is_directory(gone) && stat(each->path().c_str(), &about) == 0)
                found.push_back({about.st_ino, each->path().string().substr(mount.size())});
        }
    }
    found.erase(found.begin());
    return found;
}

void CgroupNames::learn(std::uint64_t id, std::uint64_t parent_id, std::string name) {
    newer_.try_emplace(id, Cgroup{parent_id, std::move(name), ""});
}

const std::string& CgroupNames::path_of(std::uint64_t id, std::uint64_t root_id) {
    root_id_ = root_id;
    Cgroup* cgroup = find(id);
    if (cgroup == nullptr || !cgroup->path.empty())
        return cgroup == nullptr ? unknown_ : cgroup->path;
    const std::vector<std::uint64_t> line = ancestry(id);
    const std::vector<std::uint64_t> root = ancestry(root_id);
    if (line.empty() || root.empty()) return unknown_;
    const auto [own, roots] = std::ranges::mismatch(line, root);
    for (auto up = roots; up != root.end(); ++up) cgroup->path += "/..";
    for (const std::uint64_t down : std::span(own, line.end()))
        cgroup->path += '/' + find(down)->name;
    if (cgroup->path.empty()) cgroup->path = "/";
    return cgroup->path;
}

bool CgroupNames::begin_forgetting_if_full() {
    if (newer_.size() < kMostNames) return false;
    // The root is named only once.
    std::unordered_map<std::uint64_t, Cgroup> kept;
    for (const std::uint64_t id : ancestry(root_id_)) kept.emplace(id, *find(id));
    older_ = std::exchange(newer_, std::move(kept));
    return true;
}

CgroupNames::Cgroup* CgroupNames::find(std::uint64_t id) {
    for (auto* names : {&newer_, &older_}) {
        if (const auto found = names->find(id); found != names->end()) return &found->second;
    }
    return nullptr;
}

std::vector<std::uint64_t> CgroupNames::ancestry(std::uint64_t id) {
    std::vector<std::uint64_t> line;
    for (; id != 0; id = find(id)->parent_id) {
        if (find(id) == nullptr) return {};
        line.insert(line.begin(), id);
    }
    return line;
}

}  // namespace systoll
