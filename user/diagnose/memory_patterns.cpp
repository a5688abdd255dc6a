// A shortage of memory, and a collector that takes the program's time.
#include <algorithm>

#include "base/word_lists.h"
#include "diagnose/patterns.h"
#include "subjects/cache/columns.h"
#include "subjects/cache/report.h"
#include "subjects/reclaim/report.h"

namespace systoll {
namespace {

constexpr std::size_t kFilesNamed = 3;

constexpr std::array<const char*, STALL_CAUSES> kStallRemedies{
    "Free some memory, or raise vm.watermark_scale_factor so that kswapd starts sooner",
    "Raise the cgroup's memory limit, or keep its I/O out of the page cache",
    "Set transparent_hugepage/defrag to defer, or reserve huge pages beforehand",
    "It writes faster than the device does; pace the writes, or raise vm.dirty_bytes to absorb "
    "bursts"};

struct Stalls {
    Claim claim;
    StallTotal total;
    const StallRow* worst = nullptr;
};

// A stall is a part of its call's time, asleep or reclaiming.
Stalls stalls_of(const Scope& scope) {
    Stalls stalls;
    const auto& report = scope.interval->of<ReclaimReport>();
    if (!report) return stalls;
    std::map<Call, double> times_ns;
    for (const StallRow& row : report->stalls) {
        if (!scope.processes.contains(row.id)) continue;
        if (stalls.worst == nullptr) stalls.worst = &row;
        stalls.total.count += row.tally.sums[SUM_COUNT];
        stalls.total.ns += row.tally.sums[SUM_SPENT_NS];
        times_ns[row.call < CALL_COUNT ? row.call : Call{CALL_NONE}] +=
            real(row.tally.sums[SUM_SPENT_NS]);
    }
    for (const auto& time : times_ns) {
        const auto is_there = [&](const TreeLeaf& leaf) {
            return leaf.call == time.first &&
                   (leaf.branch == Branch::kKernel || leaf.is_held_by(CAUSE_DISK));
        };
        const Claim asleep = scope.pick([&](const TreeLeaf& leaf) {
            return leaf.call == time.first && leaf.rule == RULE_RECLAIM;
        });
        stalls.claim += asleep + scope.spread(time.second - asleep.ns(), is_there);
    }
    return stalls;
}

// The first of them becomes the object.
std::string files_of(const CacheReport& cache, const ProgramRow& program, std::string& object) {
    std::vector<std::string> paths;
    for (const FileSample& file : cache.files.rows) {
        if (real(file.pages[PAGES_ADDED]) <
                kSmallShare * real(pages_of(program.costs())[PAGES_ADDED]) ||
            !file.owner || !program.includes(*file.owner, file.owner_comm))
            continue;
        if (paths.empty()) object = file.path;
        if (paths.size() < kFilesNamed) paths.push_back(short_name(file.path));
    }
    return paths.empty() ? "many small files" : join(paths, ", ");
}

Found find_in_cache(const Scope& scope, const CacheReport& cache, const Stalls& stalls) {
    const PageCounts pages = pages_of(scope.costs());
    const double added = real(pages[PAGES_ADDED]);
    if (added * real(scope.costs().page_bytes) < kMuchDataBytes) return {};
    const double share_of_host =
        std::min(1.0, added / std::max(1.0, real(cache.host[PAGES_ADDED])));
    const double reread =
        cache.refaults_in(pages).value_or(cache.host_refaulted_pages.value_or(0) * share_of_host);
    Match match{.id = "cache-thrash",
                .claim = stalls.claim,
                .evidence = "",
                .remedy = "",
                .saves_at_most = true,
                .tab = "Cache"};
    if (const auto& reclaim = scope.interval->of<ReclaimReport>())
        match.elsewhere_ns = share_of_host * std::max(0.0, real(reclaim->kswapd.cpu_ns) -
                                                               real(reclaim->kswapd.probe_ns));
    const std::string files = files_of(cache, *scope.program, match.object);
    const std::string bypass =
        cache.knows_dontcache
            ? "RWF_DONTCACHE (if the filesystem has it), O_DIRECT or POSIX_FADV_DONTNEED"
            : "O_DIRECT or POSIX_FADV_DONTNEED (this kernel has no RWF_DONTCACHE)";
    if (reread >= kLargeShare * added) {
        match.claim += scope.pick([](const TreeLeaf& leaf) {
            return leaf.rule == RULE_IO &&
                   (leaf.call >= CALL_COUNT || !(call_writes(leaf.call) || is_sync(leaf.call)));
        });
        match.evidence = fmt::format(
            "read about {} again after it was evicted, from {}: its working set does not fit",
            cache.size_text(reread), files);
        match.remedy = fmt::format(
            "{}, or shrink the working set. If it can never fit, bypass the cache with {}",
            stalls.worst != nullptr && stalls.worst->cause == STALL_CGROUP
                ? "Raise the cgroup's memory limit"
                : "Give it more memory",
            bypass);
        return match;
    }
    if (2 * pages[PAGES_DROPPED] >= pages[PAGES_ADDED] ||
        2 * (match.claim.ns() + match.elsewhere_ns) < kLeastCpuOfSpan * scope.span_ns() ||
        std::ranges::none_of(cache.culprits, [&](const Culprit& each) {
            return each.program.sum == scope.program->sum;
        }))
        return {};
    match.id = "cache-churn";
    match.evidence =
        fmt::format("filled the cache with {} that it used once, from {}, while {} was evicted",
                    cache.size_text(added), files, cache.size_text(cache.host[PAGES_EVICTED]));
    if (!cache.victims.empty())
        match.evidence += fmt::format(", {} of it from {}",
                                      cache.size_text(cache.victims[0].pages[PAGES_EVICTED]),
                                      short_name(cache.victims[0].path));
    match.remedy = "Use " + bypass;
    return match;
}

}  // namespace

Found find_memory_shortage(const Scope& scope) {
    const Stalls stalls = stalls_of(scope);
    const bool is_stalled =
        real(stalls.total.ns) >= std::max(kSlowNs, kSmallShare * scope.span_ns());
    const std::string stall_text =
        is_stalled
            ? fmt::format("stalled for memory {} times, for {} in all; mostly in {}, cause {}",
                          stalls.total.count, time_text(stalls.total.ns),
                          stall_place(stalls.worst->call), stall_cause_name(stalls.worst->cause))
            : "";
    const auto& cache = scope.interval->of<CacheReport>();
    const bool is_by_reclaim = !is_stalled || stalls.worst->cause <= STALL_CGROUP;
    if (Found match =
            cache && is_by_reclaim ? find_in_cache(scope, *cache, stalls) : std::nullopt) {
        if (is_stalled) match->evidence += ". It " + stall_text;
        return match;
    }
    if (stalls.claim.empty() || !is_stalled || scope.program != scope.whole) return {};
    return Match{
        "reclaim-stall", stalls.claim, stall_text, kStallRemedies.at(stalls.worst->cause), "",
        false,           true,         "Reclaim"};
}

Found find_garbage_collection(const Scope& scope) {
    double collecting_ns = 0;
    double samples = 0;
    std::string asker;
    for (const CodeLeaf& leaf : scope.code) {
        if (leaf.stack->work() != RuntimeWork::kCollector && leaf.rule != RULE_PAUSE) continue;
        collecting_ns += leaf.branch == Branch::kOwnCode ? real(leaf.ns) : 0;
        samples += leaf.branch == Branch::kOwnCode ? real(leaf.samples) : 0;
        if (std::ranges::any_of(leaf.stack->frames, [](const FrameRef& frame) {
                return is_in("JVM_GC java.lang.Runtime.gc runtime.GC gc_collect", frame->function);
            }))
            asker = leaf.stack->code_text();
    }
    const Claim collecting = scope.spread(
        collecting_ns, [](const TreeLeaf& leaf) { return leaf.branch == Branch::kOwnCode; });
    const Claim pauses = scope.pick([](const TreeLeaf& leaf) { return leaf.rule == RULE_PAUSE; });
    if (collecting.ns() < std::max(kShortestTroubleNs, kLeastWaitOfSpan * scope.span_ns()) ||
        collecting.ns() < kLargeShare * scope.cpu_ns() || samples < kRepeatedDelays)
        return {};
    return Match{
        .id = "gc-bound",
        .claim = collecting + pauses,
        .evidence = fmt::format(
            "spent {} of CPU time collecting garbage{}", format_time(collecting.ns()),
            pauses.waits >= 1 ? fmt::format(", and its threads were paused {} times for {}",
                                            format_count(pauses.waits),
                                            format_time(pauses.wait_ns / pauses.waits))
                              : ""),
        .remedy =
            !asker.empty()
                ? fmt::format(
                      "The program asks for those collections itself, in {}, so remove that call",
                      printable(asker))
                : "Either its heap is too small for what it keeps, or it allocates too fast. If "
                  "the collector's log shows little freed each time, raise the heap or keep less; "
                  "if much, allocate less or collect less often",
        .tab = "Code"};
}

}  // namespace systoll
