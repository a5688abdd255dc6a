// The cache and reclaim views.
#include <fmt/core.h>

#include "top/listing.h"

namespace systoll {
namespace {

using enum Field::Kind;

Listing page_listing(std::vector<Field> labels, std::string_view sort_key) {
    Listing listing;
    listing.fields = std::move(labels);
    for (const char* key :
         {"added_pages", "evicted_pages", "dropped_pages", "dirtied_pages", "refaulted_pages"})
        listing.fields.push_back(field_of_column(key));
    listing.sort = column(sort_key).heading;
    listing.when_empty = "No pages came or went in this span.";
    return listing;
}

std::vector<Figure> figures_of(const CacheReport& cache, const PageCounts& pages) {
    return {cache.bytes(pages[PAGES_ADDED]), cache.bytes(pages[PAGES_EVICTED]),
            cache.bytes(pages[PAGES_DROPPED]), cache.bytes(pages[PAGES_DIRTIED]),
            cache.bytes(cache.refaults_in(pages))};
}

Listing list_files(const CacheReport& cache, const std::vector<FileSample>& files,
                   std::string_view sort_key) {
    Listing listing = page_listing({{"FILE", "The file whose pages these are.", kPath},
                                    {"OWNER", "The last target to add pages to it.", kName}},
                                   sort_key);
    for (const FileSample& file : files) {
        listing.rows.push_back(
            {file.path,
             {file.deleted ? file.path + " (deleted)" : file.path, file.owner_comm},
             nullptr,
             figures_of(cache, file.pages)});
        if (file.owner)
            listing.rows.back().inside = Place{.tab = Tab::kCache, .process = file.owner};
    }
    return listing;
}

Listing list_culprits(const Interval& interval, const Place& place) {
    Listing listing = page_listing({pid_field(), command_field()}, "added_pages");
    listing.fields.push_back(field_of_column("read_hit_pct"));
    for (const ProcessRow& process : interval.processes) {
        if (process.costs.pages.value().weight() == 0 && !process.costs.read_hit_pct()) continue;
        Place inside = place;
        inside.process = process.id;
        listing.rows.push_back(
            {key_of(process.id), {process.id.text(), process.comm}, &process.costs, {}, inside});
    }
    return listing;
}

std::string churn_note(const CacheReport& cache) {
    std::string note = fmt::format("{} cached", cache.size_text(cache.cached_pages));
    if (cache.read_hit_pct)
        note += fmt::format("; about {} of reads hit",
                            format_figure(cache.read_hit_pct, Unit::kPercent));
    if (cache.churning)
        note += fmt::format("; turns over in {}", format_figure(cache.turnover_ns, Unit::kTime));
    if (cache.reread_pct)
        note += fmt::format("; {} comes back", format_figure(cache.reread_pct, Unit::kPercent));
    return note;
}

Listing unavailable(const std::string& reason) {
    Listing listing;
    listing.when_empty = "Unavailable: " + reason + '.';
    return listing;
}

Listing list_kswapd(const ReclaimReport& reclaim, std::uint64_t page_bytes) {
    Listing listing;
    listing.fields = {{"KSWAPD", "The reclaim thread of one memory node.", kName},
                      {"WAKEUPS", "Its passes over the node."},
                      {"CPU", "Its CPU time.", kFigure, Unit::kTime},
                      {"CORE", "That time as a share of one core.", kFigure, Unit::kPercent},
                      field_of_column("evicted_pages")};
    listing.sort = "CPU";
    listing.when_empty = "kswapd has not run.";
    for (const KswapdRow& node : reclaim.nodes) {
        const std::string name = fmt::format("kswapd{}", node.node);
        listing.rows.push_back(
            {name,
             {name},
             nullptr,
             {node.wakeups, node.cpu_ns, node.core_pct, node.evicted_pages * page_bytes}});
    }
    return listing;
}

Listing list_stalls(const ReclaimReport& reclaim, const Place& place) {
    Listing listing;
    listing.fields = {
        pid_field(),
        command_field(),
        {"CAUSE", "Direct reclaim, a cgroup's limit, compaction, or dirty throttling.", kName},
        {"IN", "The syscall that stalled, or a page fault.", kName},
        field_of_column("stalls"),
        field_of_column("stall_ns"),
        {"P50", "The median stall.", kFigure, Unit::kTime, nullptr, 2},
        {"P99", "The time that 99 stalls in 100 stay under.", kFigure, Unit::kTime, nullptr, 1},
        {"MAX", "The longest stall.", kFigure, Unit::kTime}};
    listing.sort = column("stall_ns").heading;
    listing.when_empty = "No target stalled for memory in this span.";
    for (const StallRow& row : reclaim.stalls) {
        const Tally& tally = row.tally;
        Place inside = place;
        inside.process = row.id;
        listing.rows.push_back(
            {fmt::format("{}{}/{}", key_of(row.id), +row.cause, row.call),
             {row.id.text(), row.comm, std::string(stall_cause_name(row.cause)),
              stall_place(row.call)},
             nullptr,
             {tally.sums[SUM_COUNT], tally.sums[SUM_SPENT_NS], tally.percentile_ns(0.5),
              tally.percentile_ns(0.99), tally.percentile_ns(1)},
             inside});
    }
    return listing;
}

}  // namespace

Listing list_cache(const Interval& interval, const Place& place) {
    if (!interval.cache) return unavailable(interval.cache.unavailable);
    const CacheReport& cache = *interval.cache.data;
    Listing listing;
    if (place.group == 0) {
        listing = list_files(cache, cache.files.rows, "added_pages");
        if (cache.files.other.weight() > 0)
            listing.rows.push_back(
                {"", {std::string(kOtherRow), ""}, nullptr, figures_of(cache, cache.files.other)});
    } else if (place.group == 1) {
        listing = list_culprits(interval, place);
    } else if (place.group == 2) {
        listing = list_files(cache, cache.victims, "evicted_pages");
        listing.when_empty = "No file is losing pages to another process's I/O.";
    } else {
        listing = page_listing(
            {{"CGROUP", "The memory cgroup that the pages are charged to.", kPath}}, "added_pages");
        for (const FileSample& row : cache.cgroups.rows)
            listing.rows.push_back({row.path, {row.path}, nullptr, figures_of(cache, row.pages)});
    }
    listing.note = churn_note(cache);
    return listing;
}

Listing list_reclaim(const Interval& interval, const Place& place) {
    if (!interval.reclaim) return unavailable(interval.reclaim.unavailable);
    const ReclaimReport& reclaim = *interval.reclaim.data;
    Listing listing = place.group == 0 ? list_stalls(reclaim, place)
                                       : list_kswapd(reclaim, interval.total.page_bytes);
    listing.note = fmt::format("Host: {} stalls for {}; kswapd woke {} times and used {}",
                               format_figure(reclaim.host.count, Unit::kCount),
                               format_figure(reclaim.host.ns, Unit::kTime), reclaim.kswapd.wakeups,
                               format_figure(reclaim.kswapd.cpu_ns, Unit::kTime));
    return listing;
}

}  // namespace systoll
