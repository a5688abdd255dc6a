// The page-cache part of a Sample.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cache_abi.h"
#include "core/costs.h"
#include "core/file_id.h"

namespace systoll {

struct PageCounts : std::array<std::uint64_t, PAGE_COUNTERS> {
    PageCounts() : array{} {}

    PageCounts& operator+=(const PageCounts& other) {
        for (std::size_t i = 0; i < size(); i++) (*this)[i] += other[i];
        return *this;
    }
    [[nodiscard]] bool all_zero() const {
        return std::ranges::all_of(*this, [](std::uint64_t pages) { return pages == 0; });
    }
    // How much the file or cgroup matters.
    [[nodiscard]] std::uint64_t weight() const {
        return (*this)[PAGES_ADDED] + (*this)[PAGES_EVICTED] + (*this)[PAGES_DROPPED] +
               (*this)[PAGES_DIRTIED];
    }
};

// A cgroup's pages are kept in the same form.
struct FileSample {
    std::string path;
    bool partial = false;  // the path is not one that could be opened as it stands
    bool deleted = false;
    PageCounts pages;
    std::optional<TaskId> owner;  // the target that last added to it
    std::string owner_comm;
};

// Bounds a table of files. The totals are counted apart, so what goes shows up as "other".
template <typename File, typename Weigh>
void keep_heaviest(std::map<FileId, File>& files, const Weigh& weigh, std::size_t kept = 4096) {
    if (files.size() <= 2 * kept) return;
    std::vector<std::pair<std::uint64_t, FileId>> order;
    order.reserve(files.size());
    for (const auto& [id, file] : files) order.emplace_back(weigh(file), id);
    const auto keep = order.begin() + static_cast<std::ptrdiff_t>(kept);
    std::ranges::nth_element(order, keep, std::greater{});
    std::for_each(keep, order.end(), [&](const auto& light) { files.erase(light.second); });
}

struct CacheSample {
    PageCounts host;
    PageCounts targets;
    bool whole_host = false;       // the two are the same thing
    bool knows_dontcache = false;  // the kernel has RWF_DONTCACHE, if the filesystem does
    bool counts_written = false;   // SUM_WRITTEN_BYTES; older recordings lack it
    // The heaviest only. What they leave of `targets` is "other".
    std::map<FileId, FileSample> files;
    std::map<FileId, FileSample> cgroups;
    Tally eviction_ages;              // of sampled pages
    std::uint32_t sample_period = 1;  // one page in this many is followed for ages and refaults
    // From /proc/vmstat.
    std::optional<std::uint64_t> host_refaulted_pages;
    std::optional<std::uint64_t> cached_pages;  // without tmpfs
    std::optional<std::uint64_t> tmpfs_pages;

    void extend(const CacheSample& later);
    // Leaves what belongs to the processes that the Sample still has.
    void narrow_to(const Sample& sample);
};

// All but its files and cgroups, which are a list of their own.
void describe(auto& io, CacheSample& cache) {
    io.field("host", cache.host);
    io.field("targets", cache.targets);
    io.field("whole_host", cache.whole_host);
    io.field("knows_dontcache", cache.knows_dontcache);
    io.field("counts_written", cache.counts_written);
    io.field("eviction_ages", cache.eviction_ages);
    io.field("sample_period", cache.sample_period);
    io.field("host_refaulted_pages", cache.host_refaulted_pages);
    io.field("cached_pages", cache.cached_pages);
    io.field("tmpfs_pages", cache.tmpfs_pages);
}

struct FileRecord {
    FileId id;
    FileSample file;
};

void describe(auto& io, FileRecord& record) {
    io.field("inode", record.id.inode);
    io.field("device", record.id.device);
    io.field("generation", record.id.generation);
    io.field("path", record.file.path);
    io.field("partial", record.file.partial);
    io.field("deleted", record.file.deleted);
    io.field("pages", record.file.pages);
    io.field("owner", record.file.owner);
    io.field("owner_comm", record.file.owner_comm);
}

}  // namespace systoll
