#include "report/json_parts.h"
#include "report/memory.h"

namespace systoll {
namespace {

void write_pages(JsonWriter& json, const PageCounts& pages, Figure refaulted) {
    json.field("added_pages", pages[PAGES_ADDED]);
    json.field("evicted_pages", pages[PAGES_EVICTED]);
    json.field("dropped_pages", pages[PAGES_DROPPED]);
    json.field("dirtied_pages", pages[PAGES_DIRTIED]);
    json.field("refaulted_pages", refaulted);
}

void write_place(JsonWriter& json, const CacheReport& cache, const FileSample& file) {
    json.field("path", file.path);
    json.field("partial", file.partial);
    write_pages(json, file.pages, cache.refaults_in(file.pages));
}

void write_file(JsonWriter& json, const CacheReport& cache, const FileSample& file) {
    write_place(json, cache, file);
    json.field("deleted", file.deleted);
    json.field("pid", file.owner ? file.owner->shown() : std::nullopt);
    json.field("comm", file.owner ? std::optional(file.owner_comm) : std::nullopt);
}

void write_ranking(JsonWriter& json, std::string_view key, const CacheReport& cache,
                   const Ranking& ranking, decltype(&write_place) write_row) {
    json.key(key).array([&] {
        for (const FileSample& row : ranking.rows)
            json.object([&] { write_row(json, cache, row); });
        if (ranking.other.all_zero()) return;
        FileSample other;
        other.path = kOtherRow;
        other.partial = true;
        other.pages = ranking.other;
        json.object([&] { write_row(json, cache, other); });
    });
}

void write_cache(JsonWriter& json, const CacheReport& cache) {
    write_pages(json, cache.targets, cache.refaulted_pages());
    json.field("tmpfs_freed_pages", cache.targets[PAGES_TMPFS_FREED]);
    json.field("page_bytes", cache.page_bytes);
    json.field("read_hit_pct", cache.read_hit_pct);
    json.key("sampled").object([&] {
        json.field("one_page_in", cache.sample_period);
        json.field("eviction_age_p50_ns", cache.age_p50_ns);
        json.field("eviction_age_p99_ns", cache.age_p99_ns);
        json.field("reread_pct", cache.reread_pct);
    });
    json.key("host").object([&] {
        write_pages(json, cache.host, cache.host_refaulted_pages);
        json.field("tmpfs_freed_pages", cache.host[PAGES_TMPFS_FREED]);
        json.field("cached_pages", cache.cached_pages);
        json.field("tmpfs_pages", cache.tmpfs_pages);
        json.field("turnover_ns", whole(cache.turnover_ns));
    });
    json.key("culprits").objects(cache.culprits, [&](const Culprit& culprit) {
        json.field("pid", culprit.id.shown());
        json.field("comm", culprit.comm);
        json.field("added_pages", culprit.added_pages);
        json.field("share_pct", culprit.share_pct);
    });
    json.key("victims").objects(cache.victims,
                                [&](const FileSample& file) { write_file(json, cache, file); });
    write_ranking(json, "files", cache, cache.files, write_file);
    write_ranking(json, "cgroups", cache, cache.cgroups, write_place);
}

void write_stall_total(JsonWriter& json, const StallTotal& total) {
    json.field("stalls", total.count);
    json.field("stall_ns", total.ns);
}

void write_stall_times(JsonWriter& json, stall_cause cause, const Tally& tally) {
    json.field("cause", stall_cause_name(cause));
    write_stall_total(json, {tally.sums[SUM_COUNT], tally.sums[SUM_SPENT_NS]});
    write_percentiles(json, tally);
}

void write_kswapd(JsonWriter& json, const KswapdRow& kswapd, bool knows_pages) {
    json.field("kswapd_wakeups", kswapd.wakeups);
    json.field("kswapd_cpu_ns", kswapd.cpu_ns);
    json.field("kswapd_probe_ns", kswapd.probe_ns);
    json.field("kswapd_core_pct", kswapd.core_pct);
    json.field("kswapd_evicted_pages", knows_pages ? Figure(kswapd.evicted_pages) : std::nullopt);
}

void write_reclaim(JsonWriter& json, const ReclaimReport& reclaim, bool knows_pages) {
    write_kswapd(json, reclaim.kswapd, knows_pages);
    json.field("kswapd_cpu_ns_per_gib", whole(reclaim.kswapd_ns_per_gib));
    json.key("nodes").objects(reclaim.nodes, [&](const KswapdRow& node) {
        json.field("node", node.node);
        write_kswapd(json, node, knows_pages);
    });
    write_stall_total(json, reclaim.targets);
    json.key("host").object([&] { write_stall_total(json, reclaim.host); });
    json.key("causes").objects(reclaim.causes, [&](const StallCause& cause) {
        write_stall_times(json, cause.cause, cause.targets);
        json.key("host").object([&] { write_stall_total(json, cause.host); });
    });
    json.key("stalled").objects(reclaim.stalls, [&](const StallRow& row) {
        json.field("pid", row.id.shown());
        json.field("comm", row.comm);
        json.field("syscall", stall_place(row.call));
        write_stall_times(json, row.cause, row.tally);
    });
}

}  // namespace

void write_memory(JsonWriter& json, const Interval& interval) {
    write_subject(json, "cache", interval.cache,
                  [&](const CacheReport& cache) { write_cache(json, cache); });
    write_subject(json, "reclaim", interval.reclaim, [&](const ReclaimReport& reclaim) {
        write_reclaim(json, reclaim, interval.cache.data.has_value());
    });
}

}  // namespace systoll
