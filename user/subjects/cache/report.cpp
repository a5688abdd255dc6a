#include "subjects/cache/report.h"

#include <algorithm>

#include "core/programs.h"
#include "subjects/cache/columns.h"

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

std::vector<Culprit> find_culprits(const CacheSample& cache, const Interval& interval) {
    std::vector<Culprit> culprits;
    const auto blame = [&](const ProgramRow& program) {
        const std::uint64_t added = pages_of(program.costs())[PAGES_ADDED];
        const double share_pct = ratio(100, added, cache.host[PAGES_ADDED]).value_or(0);
        if (share_pct >= kCulpritSharePct && added >= kFewestEvictions)
            culprits.push_back({program, added, share_pct});
    };
    for (const ProgramRow& program : interval.programs) {
        const std::size_t before = culprits.size();
        for (const ProcessRow* member : program.members)
            blame(program_of_one(*member, program.name));
        if (culprits.size() == before) blame(program);
    }
    std::ranges::sort(culprits, std::greater{}, &Culprit::added_pages);
    return culprits;
}

// A file that had to be read again has suffered more than one that only lost pages.
std::vector<FileSample> find_victims(const CacheSample& cache,
                                     const std::vector<Culprit>& culprits) {
    std::vector<const FileSample*> victims;
    for (const auto& [id, file] : cache.files) {
        const bool own_doing =
            file.owner && std::ranges::any_of(culprits, [&](const Culprit& culprit) {
                return culprit.program.includes(*file.owner, file.owner_comm);
            });
        if (file.pages[PAGES_EVICTED] > 0 && !own_doing) victims.push_back(&file);
    }
    return largest(std::move(victims), kMostVictims, [](const PageCounts& pages) {
        return std::pair(pages[PAGES_REFAULTED], pages[PAGES_EVICTED]);
    });
}

}  // namespace

std::string CacheReport::size_text(Figure pages) const {
    return format_figure(bytes(pages), Unit::kBytes);
}

CacheReport report_cache(const Sample& sample, const Interval& interval) {
    const CacheSample& cache = *sample.of<CacheSample>();
    CacheReport report;
    report.targets = cache.targets;
    report.host = cache.host;
    report.page_bytes = sample.page_bytes;
    report.whole_host = cache.whole_host;
    report.knows_dontcache = cache.knows_dontcache;
    report.host_refaulted_pages = cache.host_refaulted_pages;
    report.cached_pages = cache.cached_pages;
    report.tmpfs_pages = cache.tmpfs_pages;
    report.read_hit_pct = read_hit_pct(interval.total);
    report.sample_period = cache.sample_period;
    report.files = rank(cache.files, cache.targets);
    report.cgroups = rank(cache.cgroups, cache.targets);
    report.follows_pages = !sample.coverage.is_estimated(GROUP_CACHE);
    if (report.follows_pages) {
        report.age_p50_ns = cache.eviction_ages.percentile_ns(0.5);
        report.age_p99_ns = cache.eviction_ages.percentile_ns(0.99);
        report.reread_pct =
            ratio(100, cache.targets[PAGES_REFAULTED], cache.targets[PAGES_EVICTED]);
    }
    if (cache.host[PAGES_EVICTED] == 0) return report;
    if (cache.cached_pages)
        report.turnover_ns = ratio(static_cast<double>(sample.duration_ns), *cache.cached_pages,
                                   cache.host[PAGES_EVICTED]);
    // A few stray evictions while the cache grows into free memory are nobody's fault.
    report.churning =
        cache.host[PAGES_EVICTED] >= std::max(kFewestEvictions, cache.host[PAGES_ADDED] / 20);
    if (!report.churning) return report;
    report.culprits = find_culprits(cache, interval);
    report.victims = find_victims(cache, report.culprits);
    return report;
}

}  // namespace systoll
