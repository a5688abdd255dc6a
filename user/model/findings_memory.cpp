// Findings about the page cache and reclaim.
#include <fmt/core.h>

#include <algorithm>

#include "base/clock.h"
#include "base/text.h"
#include "model/columns.h"
#include "model/findings.h"

namespace systoll {
namespace {

constexpr double kFewestPages = 2048;
constexpr double kThrashShare = 0.3;
constexpr std::size_t kFilesNamed = 3;
constexpr std::size_t kLongestPath = 72;

std::string short_path(const FileSample& file) {
    return clip_front(printable(file.path), kLongestPath);
}

std::string files_of(const CacheReport& cache, const ProcessRow& process) {
    std::vector<std::string> paths;
    for (const FileSample& file : cache.files.rows) {
        const bool large = file.pages[PAGES_ADDED] * 20 >= (*process.costs.pages)[PAGES_ADDED];
        if (file.owner == process.id && large && paths.size() < kFilesNamed)
            paths.push_back(short_path(file));
    }
    return paths.empty() ? "many small files" : join(paths, ", ");
}

std::string modes_that_bypass(const CacheReport& cache) {
    return cache.knows_dontcache
               ? "RWF_DONTCACHE (if the filesystem has it), O_DIRECT or POSIX_FADV_DONTNEED"
               : "O_DIRECT or POSIX_FADV_DONTNEED (this kernel has no RWF_DONTCACHE)";
}

void find_in_cache(const Interval& interval, const ProcessRow& process,
                   std::vector<Finding>& findings) {
    const CacheReport& cache = *interval.cache.data;
    const PageCounts& pages = *process.costs.pages;
    const double added = real(pages[PAGES_ADDED]);
    if (added < kFewestPages) return;
    const double share_of_host =
        std::min(1.0, added / std::max(1.0, real(cache.host[PAGES_ADDED])));
    const double reread =
        cache.refaults_in(pages).value_or(cache.host_refaulted_pages.value_or(0) * share_of_host);
    const double kswapd_ns = interval.reclaim
                                 ? share_of_host * real(interval.reclaim->kswapd.cpu_ns -
                                                        std::min(interval.reclaim->kswapd.cpu_ns,
                                                                 interval.reclaim->kswapd.probe_ns))
                                 : 0;
    const double reclaim_ns = kswapd_ns + real(process.costs.stalls.value_or(StallTotal{}).ns);
    if (reread >= kThrashShare * added) {
        double reading_ns = 0;
        for (const SyscallRow& row : process.syscalls)
            reading_ns += row.costs.read_in_pages > 0 ? row.costs.sum(SUM_BLOCKED_NS) : 0;
        Finding& finding = findings.emplace_back(finding_about(
            "cache-thrash", process, (reclaim_ns + reading_ns) * std::min(1.0, reread / added)));
        finding.evidence = fmt::format(
            "read about {} again after it was evicted, from {}: its working set does not fit",
            cache.size_text(reread), files_of(cache, process));
        finding.remedy =
            "Give it more memory, or shrink the working set. If it can never fit, bypass the cache "
            "with " +
            modes_that_bypass(cache);
        finding.gain_ns = finding.cost_ns;
        return;
    }
    const bool cleans_up = pages[PAGES_DROPPED] * 2 >= pages[PAGES_ADDED];
    if (cleans_up || std::ranges::count(cache.culprits, process.id, &Culprit::id) == 0) return;
    Finding& finding = findings.emplace_back(finding_about("cache-churn", process, reclaim_ns));
    finding.evidence =
        fmt::format("filled the cache with {} that it used once, from {}, while {} was evicted",
                    cache.size_text(added), files_of(cache, process),
                    cache.size_text(cache.host[PAGES_EVICTED]));
    if (!cache.victims.empty())
        finding.evidence += fmt::format(", {} of it from {}",
                                        cache.size_text(cache.victims[0].pages[PAGES_EVICTED]),
                                        short_path(cache.victims[0]));
    finding.remedy = "Use " + modes_that_bypass(cache);
    finding.gain_ns = reclaim_ns;
}

void find_stalls(const Interval& interval, const ProcessRow& process,
                 std::vector<Finding>& findings) {
    constexpr std::array<const char*, STALL_CAUSES> kRemedies{
        "Free some memory, or raise vm.watermark_scale_factor so that kswapd starts sooner",
        "Raise the cgroup's memory limit, or keep its I/O out of the page cache",
        "Set transparent_hugepage/defrag to defer, or reserve huge pages beforehand",
        "It writes faster than the device does; pace the writes, or raise vm.dirty_bytes to absorb "
        "bursts"};
    const StallTotal& total = *process.costs.stalls;
    if (total.ns < std::max(10 * kMillisecond, interval.duration_ns / 50)) return;
    const auto worst = std::ranges::find(interval.reclaim->stalls, process.id, &StallRow::id);
    Finding& finding =
        findings.emplace_back(finding_about("reclaim-stall", process, real(total.ns)));
    finding.evidence =
        fmt::format("stalled for memory {} times, for {} in all; mostly in {}, cause {}",
                    total.count, format_figure(total.ns, Unit::kTime), stall_place(worst->call),
                    stall_cause_name(worst->cause));
    finding.remedy = kRemedies.at(worst->cause);
    finding.gain_ns = total.ns;
}

}  // namespace

void find_in_memory(const Interval& interval, const ProcessRow& process,
                    std::vector<Finding>& findings) {
    if (interval.cache) find_in_cache(interval, process, findings);
    if (interval.reclaim) find_stalls(interval, process, findings);
}

}  // namespace systoll
