// The page-cache part of an Interval.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/interval.h"
#include "subjects/cache/sample.h"

namespace systoll {

struct Culprit {
    ProgramRow program;  // or one process of it, if that is enough to be one
    std::uint64_t added_pages = 0;
    double share_pct = 0;  // of what the host added
};

constexpr std::string_view kOtherRow = "(other)";

// The heaviest first, and the sum of the rest.
struct Ranking {
    std::vector<FileSample> rows;
    PageCounts other;
};

struct CacheReport {
    PageCounts targets;
    PageCounts host;
    std::uint64_t page_bytes = 0;
    bool whole_host = false;
    bool knows_dontcache = false;
    bool follows_pages = true;  // ages and refaults need the probes attached throughout
    Figure host_refaulted_pages;
    Figure cached_pages;
    Figure tmpfs_pages;
    Figure read_hit_pct;
    Figure turnover_ns;  // the time that the host would take to evict as much as it holds
    Figure age_p50_ns;
    Figure age_p99_ns;
    Figure reread_pct;  // of the targets' evicted pages
    std::uint32_t sample_period = 1;
    Ranking files;
    Ranking cgroups;
    bool churning = false;  // enough was evicted to look for culprits and victims
    std::vector<Culprit> culprits;
    std::vector<FileSample> victims;

    [[nodiscard]] Figure bytes(Figure pages) const { return in_bytes(pages, page_bytes); }
    [[nodiscard]] std::string size_text(Figure pages) const;
    // The kernel's own count where it is of the same thing, and otherwise the sampled estimate.
    [[nodiscard]] Figure refaulted_pages() const {
        return whole_host && host_refaulted_pages ? host_refaulted_pages : refaults_in(targets);
    }
    [[nodiscard]] Figure refaults_in(const PageCounts& pages) const {
        return follows_pages ? Figure(pages[PAGES_REFAULTED]) : std::nullopt;
    }
};

// The Sample must have the subject.
CacheReport report_cache(const Sample& sample, const Interval& interval);

}  // namespace systoll
