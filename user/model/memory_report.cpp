#include "model/memory_report.h"

#include <algorithm>

#include "model/columns.h"

namespace systoll {
namespace {

constexpr std::size_t kMostFiles = 1000;
constexpr std::size_t kMostVictims = 100;
constexpr std::uint64_t kFewestEvictions = 256;
constexpr double kCulpritSharePct = 20;

template <typename Key>
std::vector<FileSample> largest(std::vector<const FileSample*> files, std::size_t most,
                                const Key& key) {
    const auto end = files.begin() + static_cast<std::ptrdiff_t>(std::min(most, files.size()));
    std::ranges::partial_sort(files, end, std::greater{},
                              [&](const FileSample* file) { return key(file->pages); });
    std::vector<FileSample> rows;
    std::transform(files.begin(), end, std::back_inserter(rows),
                   [](const FileSample* file) { return *file; });
    return rows;
}

// Totals and rows are read at slightly different moments, so "other" is kept from going negative.
Ranking rank(const std::map<FileId, FileSample>& files, const PageCounts& total) {
    std::vector<const FileSample*> all;
    all.reserve(files.size());
    for (const auto& [id, file] : files) all.push_back(&file);
    Ranking ranking{
        largest(std::move(all), kMostFiles, [](const PageCounts& pages) { return pages.weight(); }),
        total};
    ranking.other[PAGES_TMPFS_FREED] = 0;
    for (const FileSample& file : ranking.rows) {
        for (std::size_t i = 0; i < PAGE_COUNTERS; i++)
            ranking.other[i] -= std::min(ranking.other[i], file.pages[i]);
    }
    return ranking;
}

std::vector<Culprit> find_culprits(const Sample& sample) {
    std::vector<Culprit> culprits;
    for (const auto& [id, process] : sample.processes) {
        std::uint64_t added = 0;
        for (const auto& [key, tally] : process.rows) {
            if (kind_of(key) == ROW_PAGES && detail_of(key) == PAGES_ADDED)
                added += tally.sums[SUM_AMOUNT];
        }
        if (added > 0) {
            const double share_pct =
                std::min(100.0, ratio(100, added, sample.cache->host[PAGES_ADDED]).value_or(0));
            culprits.push_back({id, task_name(id, process.comm), added, share_pct});
        }
    }
    std::erase_if(culprits,
                  [](const Culprit& culprit) { return culprit.share_pct < kCulpritSharePct; });
    std::ranges::sort(culprits, std::greater{}, &Culprit::added_pages);
    return culprits;
}

// A file that had to be read again has suffered more than one that only lost pages.
std::vector<FileSample> find_victims(const CacheSample& cache,
                                     const std::vector<Culprit>& culprits) {
    std::vector<const FileSample*> victims;
    for (const auto& [id, file] : cache.files) {
        const bool own_doing =
            file.owner && std::ranges::count(culprits, *file.owner, &Culprit::id) > 0;
        if (file.pages[PAGES_EVICTED] > 0 && !own_doing) victims.push_back(&file);
    }
    return largest(std::move(victims), kMostVictims, [](const PageCounts& pages) {
        return std::pair(pages[PAGES_REFAULTED], pages[PAGES_EVICTED]);
    });
}

void add_kswapd(ReclaimReport& report, const Sample& sample) {
    for (const KswapdSample& node : sample.reclaim->nodes) {
        report.nodes.push_back({node, ratio(100, node.cpu_ns, sample.duration_ns)});
        report.kswapd += node;
    }
    report.kswapd.core_pct = ratio(100, report.kswapd.cpu_ns, sample.duration_ns);
    if (sample.cache)
        report.kswapd_ns_per_gib = ratio(0x1p30, report.kswapd.cpu_ns,
                                         sample.cache->host[PAGES_ADDED] * sample.page_bytes);
}

void add_stalls(ReclaimReport& report, const Sample& sample) {
    for (std::size_t cause = 0; cause < STALL_CAUSES; cause++) {
        const StallTotal host{sample.reclaim->host_stalls[cause],
                              sample.reclaim->host_stall_ns[cause]};
        report.causes.push_back({static_cast<stall_cause>(cause), {}, host});
        report.host = {report.host.count + host.count, report.host.ns + host.ns};
    }
    for (const auto& [id, process] : sample.processes) {
        for (const auto& [key, tally] : process.rows) {
            if (kind_of(key) != ROW_STALL) continue;
            StallCause& cause = report.causes.at(detail_of(key));
            cause.targets.merge(tally);
            report.stalls.push_back(
                {id, task_name(id, process.comm), cause.cause, call_of(key), tally});
            report.targets.count += tally.sums[SUM_COUNT];
            report.targets.ns += tally.sums[SUM_SPENT_NS];
        }
    }
    std::ranges::sort(report.stalls, std::greater{},
                      [](const StallRow& row) { return row.tally.sums[SUM_SPENT_NS]; });
}

}  // namespace

std::string CacheReport::size_text(Figure pages) const {
    return format_figure(bytes(pages), Unit::kBytes);
}

CacheReport report_cache(const Sample& sample, Figure read_hit_pct) {
    const CacheSample& cache = *sample.cache.data;
    CacheReport report;
    report.targets = cache.targets;
    report.host = cache.host;
    report.page_bytes = sample.page_bytes;
    report.whole_host = cache.whole_host;
    report.knows_dontcache = cache.knows_dontcache;
    report.host_refaulted_pages = cache.host_refaulted_pages;
    report.cached_pages = cache.cached_pages;
    report.tmpfs_pages = cache.tmpfs_pages;
    report.read_hit_pct = read_hit_pct;
    report.sample_period = cache.sample_period;
    report.files = rank(cache.files, cache.targets);
    report.cgroups = rank(cache.cgroups, cache.targets);
    report.follows_pages = !sample.coverage.is_estimated(GROUP_CACHE);
    if (report.follows_pages) {
        report.age_p50_ns = cache.eviction_ages.percentile_ns(0.5);
        report.age_p99_ns = cache.eviction_ages.percentile_ns(0.99);
        const std::uint64_t evicted = cache.targets[PAGES_EVICTED];
        report.reread_pct = ratio(100, std::min(evicted, cache.targets[PAGES_REFAULTED]), evicted);
    }
    if (cache.host[PAGES_EVICTED] == 0) return report;
    if (cache.cached_pages)
        report.turnover_ns = ratio(static_cast<double>(sample.duration_ns), *cache.cached_pages,
                                   cache.host[PAGES_EVICTED]);
    // A few stray evictions while the cache grows into free memory are nobody's fault.
    report.churning =
        cache.host[PAGES_EVICTED] >= std::max(kFewestEvictions, cache.host[PAGES_ADDED] / 20);
    if (!report.churning) return report;
    report.culprits = find_culprits(sample);
    report.victims = find_victims(cache, report.culprits);
    return report;
}

ReclaimReport report_reclaim(const Sample& sample) {
    ReclaimReport report;
    add_kswapd(report, sample);
    add_stalls(report, sample);
    return report;
}

std::string_view stall_cause_name(stall_cause cause) {
    constexpr std::array<std::string_view, STALL_CAUSES> kNames{"direct", "cgroup", "compaction",
                                                                "dirty"};
    return kNames.at(cause);
}

std::string stall_place(Call call) {
    return call == CALL_NONE ? "page_fault" : call_label(call);
}

}  // namespace systoll
