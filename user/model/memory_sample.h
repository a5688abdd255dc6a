// The page-cache and reclaim parts of a Sample.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "abi.h"
#include "model/subject.h"
#include "model/tally.h"
#include "model/task_id.h"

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

struct FileId {
    std::uint64_t inode = 0;
    std::uint32_t device = 0;
    std::uint32_t generation = 0;

    auto operator<=>(const FileId&) const = default;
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
void keep_heaviest(std::map<FileId, File>& files, const Weigh& weigh) {
    constexpr std::ptrdiff_t kMost = 8192;
    if (std::ssize(files) <= kMost) return;
    std::vector<std::pair<std::uint64_t, FileId>> order;
    order.reserve(files.size());
    for (const auto& [id, file] : files) order.emplace_back(weigh(file), id);
    const auto keep = order.begin() + kMost / 2;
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
};

struct KswapdSample {
    std::uint32_t node = 0;
    std::uint64_t wakeups = 0;
    std::uint64_t cpu_ns = 0;
    std::uint64_t probe_ns = 0;  // of cpu_ns
    std::uint64_t evicted_pages = 0;

    KswapdSample& operator+=(const KswapdSample& other) {
        wakeups += other.wakeups;
        cpu_ns += other.cpu_ns;
        probe_ns += other.probe_ns;
        evicted_pages += other.evicted_pages;
        return *this;
    }
};

struct ReclaimSample {
    std::vector<KswapdSample> nodes;  // those that have been seen to work
    std::array<std::uint64_t, STALL_CAUSES> host_stalls{};
    std::array<std::uint64_t, STALL_CAUSES> host_stall_ns{};
};

}  // namespace systoll
