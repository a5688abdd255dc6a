#include "model/selection.h"

#include <algorithm>
#include <set>

#include "base/text.h"

namespace systoll {

bool Selection::picks(TaskId id, const ProcessSample& process) const {
    const auto named = [&](const std::string& comm) {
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
           std::ranges::any_of(comms, named) || std::ranges::any_of(cgroups, within);
}

bool Selection::cannot_place(const Sample& sample) const {
    return !cgroups.empty() && std::ranges::any_of(sample.processes, [&](const auto& entry) {
        const auto& [id, process] = entry;
        return process.cgroup.empty() && !process.rows.empty() && !picks(id, process);
    });
}

void Selection::apply(Sample& sample) const {
    if (picks_all()) return;
    std::erase_if(sample.processes,
                  [&](const auto& entry) { return !picks(entry.first, entry.second); });
    sample.counters.reset();
    sample.inspection.unlisted = 0;  // it is not known whose they were
    std::set<std::string> names;
    for (const auto& [id, process] : sample.processes) names.insert(process.comm);
    std::erase_if(sample.inspection.stacks,
                  [&](const auto& entry) { return !names.contains(entry.first.comm); });
    std::erase_if(sample.inspection.slow_calls, [&](const SlowCall& call) {
        const auto found = sample.processes.lower_bound({call.pid, 0});
        return found == sample.processes.end() || found->first.id != call.pid;
    });
    if (!sample.cache) return;
    CacheSample& cache = *sample.cache.data;
    std::erase_if(cache.files, [&](const auto& entry) {
        return !entry.second.owner || !sample.processes.contains(*entry.second.owner);
    });
    cache.cgroups.clear();
    cache.eviction_ages = {};
    cache.whole_host = false;
    cache.targets = {};
    for (const auto& [id, process] : sample.processes) {
        for (const auto& [key, tally] : process.rows) {
            if (kind_of(key) == ROW_PAGES)
                cache.targets.at(detail_of(key)) += tally.sums[SUM_AMOUNT];
        }
    }
}

}  // namespace systoll
