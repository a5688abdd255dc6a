#include "host/cgroup_v1.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/error.h"
#include "base/fd.h"
#include "base/text.h"
#include "core/containers.h"

namespace systoll {
namespace {

// What /proc/PID/cgroup says.
struct Membership {
    explicit Membership(const std::string& file) {
        for (const std::string& line : split(read_file(file).value_or(""), "\n")) {
            const std::string path = line.substr(std::min(line.find('/'), line.size()));
            if (line.starts_with("0::")) {
                unified = path;
            } else {
                legacy.insert(path);
            }
        }
    }

    // A host can use both versions, and its container runtime only the first.
    [[nodiscard]] bool has_container_only_in_v1() const {
        return CgroupLabels(unified).container_id.empty() &&
               std::ranges::any_of(legacy, [](const std::string& path) {
                   return !CgroupLabels(path).container_id.empty();
               });
    }

    std::string unified = "/";
    std::set<std::string> legacy;
};

}  // namespace

bool groups_in_cgroup_v1(const std::string& proc) {
    if (Membership(proc + "/self/cgroup").legacy.empty()) return false;
    bool uses_v2 = false;
    std::error_code gone;
    for (std::filesystem::directory_iterator each(proc, gone), end; each != end;
         each.increment(gone)) {
        if (!to_number(each->path().filename().string())) continue;
        const Membership process(each->path() / "cgroup");
        if (process.has_container_only_in_v1()) return true;
        uses_v2 |= process.unified != "/";
    }
    return !uses_v2;
}

void warn_of_cgroup_v1(const std::string& what) {
    if (!groups_in_cgroup_v1("/proc")) return;
    notify("warning: " + what +
           " needs cgroup v2, but this host keeps processes apart in cgroup v1, which systoll "
           "cannot follow; go by comm, or boot with systemd.unified_cgroup_hierarchy=1");
}

}  // namespace systoll
