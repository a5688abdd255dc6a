#include "subjects/cache/findings.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "subjects/cache/columns.h"
#include "subjects/cache/report.h"
#include "subjects/reclaim/report.h"

namespace systoll {
namespace {

constexpr double kFewestPages = 2048;
constexpr double kThrashShare = 0.3;
constexpr double kLeastShareOfSpan = 0.002;
constexpr std::size_t kFilesNamed = 3;
constexpr std::size_t kLongestPathInFinding = 72;

std::string short_path(const FileSample& file) {
    return clip_front(printable(file.path), kLongestPathInFinding);
}

// The first of them becomes the finding's object.
std::string files_of(const CacheReport& cache, Finding& finding) {
    const ProgramRow& program = finding.program;
    std::vector<std::string> paths;
    for (const FileSample& file : cache.files.rows) {
        const bool large = file.pages[PAGES_ADDED] * 20 >= pages_of(program.costs())[PAGES_ADDED];
        if (!large || !file.owner || !program.includes(*file.owner, file.owner_comm)) continue;
        if (paths.empty()) finding.object = file.path;
        if (paths.size() < kFilesNamed) paths.push_back(short_path(file));
    }
    return paths.empty() ? "many small files" : join(paths, ", ");
}

std::string modes_that_bypass(const CacheReport& cache) {
    return cache.knows_dontcache
               ? "RWF_DONTCACHE (if the filesystem has it), O_DIRECT or POSIX_FADV_DONTNEED"
               : "O_DIRECT or POSIX_FADV_DONTNEED (this kernel has no RWF_DONTCACHE)";
}

}  // namespace

void find_in_cache(const Interval& interval, const ProgramRow& program, Findings& findings) {
    const CacheReport& cache = *interval.of<CacheReport>();
    const PageCounts pages = pages_of(program.costs());
    const double added = real(pages[PAGES_ADDED]);
    if (added < kFewestPages) return;
    const double share_of_host =
        std::min(1.0, added / std::max(1.0, real(cache.host[PAGES_ADDED])));
    const double reread =
        cache.refaults_in(pages).value_or(cache.host_refaulted_pages.value_or(0) * share_of_host);
    const Maybe<ReclaimReport>& reclaim = interval.of<ReclaimReport>();
    const double kswapd_ns =
        reclaim ? share_of_host *
                      std::max(0.0, real(reclaim->kswapd.cpu_ns) - real(reclaim->kswapd.probe_ns))
                : 0;
    const double reclaim_ns = kswapd_ns + column("stall_ns").read(program.costs()).value_or(0);
    if (reread >= kThrashShare * added) {
        double reading_ns = 0;
        for (const SyscallRow& row : program.sum->syscalls)
            reading_ns += has_read_in(row.costs) ? row.costs.sum(SUM_BLOCKED_NS) : 0;
        Finding& finding = add_finding(findings, "cache-thrash", program,
                                       (reclaim_ns + reading_ns) * std::min(1.0, reread / added));
        finding.evidence = fmt::format(
            "read about {} again after it was evicted, from {}: its working set does not fit",
            cache.size_text(reread), files_of(cache, finding));
        finding.remedy =
            "Give it more memory, or shrink the working set. If it can never fit, bypass the cache "
            "with " +
            modes_that_bypass(cache);
        finding.gain_ns = finding.cost_ns;
        return;
    }
    const bool cleans_up = pages[PAGES_DROPPED] * 2 >= pages[PAGES_ADDED];
    const auto is_it = [&](const Culprit& culprit) { return culprit.program.sum == program.sum; };
    const bool costs_anything = reclaim_ns >= kLeastShareOfSpan * real(interval.duration_ns);
    if (cleans_up || !costs_anything || std::ranges::none_of(cache.culprits, is_it)) return;
    Finding& finding = add_finding(findings, "cache-churn", program, reclaim_ns);
    finding.evidence =
        fmt::format("filled the cache with {} that it used once, from {}, while {} was evicted",
                    cache.size_text(added), files_of(cache, finding),
                    cache.size_text(cache.host[PAGES_EVICTED]));
    if (!cache.victims.empty())
        finding.evidence += fmt::format(", {} of it from {}",
                                        cache.size_text(cache.victims[0].pages[PAGES_EVICTED]),
                                        short_path(cache.victims[0]));
    finding.remedy = "Use " + modes_that_bypass(cache);
    finding.gain_ns = reclaim_ns;
}

}  // namespace systoll
