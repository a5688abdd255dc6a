#include "subjects/cache/sample.h"

namespace systoll {
namespace {

void append(std::map<FileId, FileSample>& into, const std::map<FileId, FileSample>& later) {
    for (const auto& [id, file] : later) {
        const auto [found, is_new] = into.try_emplace(id, file);
        if (is_new) continue;
        FileSample& known = found->second;
        known.pages += file.pages;
        known.deleted |= file.deleted;
        if (file.owner) {
            known.owner = file.owner;
            known.owner_comm = file.owner_comm;
        }
    }
    keep_heaviest(into, [](const FileSample& file) { return file.pages.weight(); });
}

}  // namespace

void CacheSample::extend(const CacheSample& later) {
    host += later.host;
    targets += later.targets;
    append(files, later.files);
    append(cgroups, later.cgroups);
    eviction_ages.merge(later.eviction_ages);
    if (host_refaulted_pages) *host_refaulted_pages += later.host_refaulted_pages.value_or(0);
    cached_pages = later.cached_pages;
    tmpfs_pages = later.tmpfs_pages;
}

void CacheSample::narrow_to(const Sample& sample) {
    std::erase_if(files, [&](const auto& entry) {
        return !entry.second.owner || !sample.processes.contains(*entry.second.owner);
    });
    cgroups.clear();
    eviction_ages = {};
    whole_host = false;
    targets = {};
    for (const auto& [id, process] : sample.processes) {
        for (const auto& [key, tally] : process.rows) {
            if (kind_of(key) == ROW_PAGES) targets.at(detail_of(key)) += tally.sums[SUM_AMOUNT];
        }
    }
}

}  // namespace systoll
