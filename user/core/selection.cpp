#include "core/selection.h"

#include <algorithm>

#include "base/text.h"
#include "core/subject.h"
#include "core/uses.h"

namespace systoll {

bool Selection::picks(TaskId id, const ProcessSample& process) const {
    const auto is_its_name = [&](const std::string& comm) {
        return comm.substr(0, COMM_SIZE - 1) == process.comm;
    };
    const auto within = [&](std::string_view path) {
        for (const std::string_view mount : {"/sys/fs/cgroup/unified", "/sys/fs/cgroup"}) {
            if (path.starts_with(mount)) path.remove_prefix(mount.size());
        }
        std::string prefix = "/";
        for (const std::string& part : split(path, "/")) prefix += part + '/';
        return !process.cgroup.empty() && (process.cgroup + '/').starts_with(prefix);
    };
    return std::ranges::count(pids, static_cast<int>(id.id)) > 0 ||
           std::ranges::any_of(comms, is_its_name) || std::ranges::any_of(cgroups, within) ||
           named.picks(process.cgroup, process.names);
}

bool Selection::cannot_place(const Sample& sample) const {
    return !(cgroups.empty() && named.empty()) &&
           std::ranges::any_of(sample.processes, [&](const auto& entry) {
               const auto& [id, process] = entry;
               return process.cgroup.empty() && !process.rows.empty() && !picks(id, process);
           });
}

void Selection::apply(Sample& sample) const {
    if (picks_all()) return;
    std::erase_if(sample.processes,
                  [&](const auto& entry) { return !picks(entry.first, entry.second); });
    const Selection whole_programs{{}, comms, cgroups, named};
    for (auto& [id, process] : sample.processes) {
        if (!process.pooled || whole_programs.picks(id, process)) continue;
        clear_uses(process);
        sample.lacks_uses = true;
    }
    sample.counters.reset();
    for (const Subject* subject : subjects()) subject->narrow(sample);
}

}  // namespace systoll
