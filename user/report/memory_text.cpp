#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "base/text.h"
#include "base/units.h"
#include "model/columns.h"
#include "report/memory.h"
#include "report/table.h"
#include "report/text_parts.h"

namespace systoll {
namespace {

using Cells = std::vector<std::string>;
using enum Table::Kind;

constexpr std::size_t kVictimsShown = 3;

std::string label_of(const FileSample& file) {
    return file.deleted ? file.path + " (deleted)" : file.path;
}

// The page figures come first, so that they line up from one table to the next.
Table page_table(const Cells& more_numbers, const std::string& name, Table::Kind kind) {
    Table table;
    for (const char* key :
         {"added_pages", "evicted_pages", "dropped_pages", "dirtied_pages", "refaulted_pages"}) {
        table.add_column(std::string(column(key).heading), kNumber);
    }
    for (const std::string& heading : more_numbers) table.add_column(heading, kNumber);
    table.add_column(name, kind);
    return table;
}

void add_pages(Table& table, const CacheReport& cache, const PageCounts& pages, Figure refaulted,
               const Cells& rest) {
    Cells cells{cache.size_text(pages[PAGES_ADDED]), cache.size_text(pages[PAGES_EVICTED]),
                cache.size_text(pages[PAGES_DROPPED]), cache.size_text(pages[PAGES_DIRTIED]),
                cache.size_text(refaulted)};
    cells.insert(cells.end(), rest.begin(), rest.end());
    table.add_row(cells);
}

void add_pages(Table& table, const CacheReport& cache, const PageCounts& pages, const Cells& rest) {
    add_pages(table, cache, pages, cache.refaults_in(pages), rest);
}

std::string totals_table(const Interval& interval, const CacheReport& cache,
                         const TextLayout& layout) {
    std::vector<const ProcessRow*> active;
    for (const ProcessRow& row : interval.processes) {
        if (row.costs.pages.value().weight() > 0 || row.costs.read_hit_pct() ||
            row.costs.sum(SUM_WRITTEN_BYTES) > 0)
            active.push_back(&row);
    }
    std::ranges::sort(active, std::greater{},
                      [](const ProcessRow* row) { return row->costs.pages->weight(); });
    const auto hit = [](Figure percent) { return format_figure(percent, Unit::kPercent); };
    const auto written = [](const Costs& costs) {
        return format_figure(column("written_bytes").read(costs), Unit::kBytes);
    };

    Table table = page_table({"WRITTEN", "HIT", "PID"}, "PAGE CACHE OF", kName);
    add_pages(table, cache, cache.host, cache.host_refaulted_pages,
              {cache.whole_host ? written(interval.total) : "-",
               hit(cache.whole_host ? cache.read_hit_pct : std::nullopt), "", "the host"});
    if (!cache.whole_host && active.size() != 1)
        add_pages(table, cache, cache.targets,
                  {written(interval.total), hit(cache.read_hit_pct), "", "the targets"});
    const auto shown = first_rows(active, layout);
    for (const ProcessRow* row : shown)
        add_pages(table, cache, *row->costs.pages,
                  {written(row->costs), hit(row->costs.read_hit_pct()), row->id.text(), row->comm});
    if (shown.size() < active.size()) {
        PageCounts rest;
        for (const ProcessRow* row : std::span(active).subspan(shown.size()))
            rest += *row->costs.pages;
        add_pages(
            table, cache, rest,
            {"-", "-", "", plural(active.size() - shown.size(), "more process", "more processes")});
    }
    return '\n' + table.render(layout.width);
}

std::string ranking_table(const CacheReport& cache, const Ranking& ranking,
                          const std::string& heading, const TextLayout& layout) {
    Table table = page_table({}, heading, kPath);
    const auto shown = first_rows(ranking.rows, layout);
    for (const FileSample& row : shown) add_pages(table, cache, row.pages, {label_of(row)});
    PageCounts other = ranking.other;
    for (const FileSample& row : std::span(ranking.rows).subspan(shown.size())) other += row.pages;
    if (other.weight() > 0) add_pages(table, cache, other, {std::string(kOtherRow)});
    return table.empty() ? "" : '\n' + table.render(layout.width);
}

std::string churn_text(const CacheReport& cache, const TextLayout& layout) {
    std::string text =
        fmt::format("Churn: the host's {} cache turns over in {}.",
                    cache.size_text(cache.cached_pages), time_text(cache.turnover_ns));
    if (cache.age_p50_ns)
        text += fmt::format(" Evicted pages were {} old (p99 {}).", time_text(cache.age_p50_ns),
                            time_text(cache.age_p99_ns));
    if (cache.reread_pct)
        text +=
            fmt::format(" {} of what was evicted came back.", format_percent(*cache.reread_pct));
    text = sentence(text, layout);

    for (const Culprit& culprit : cache.culprits) {
        text += sentence(
            fmt::format("Culprit: {} ({}) added {}, {} of all that was added.", culprit.comm,
                        culprit.id.text(), cache.size_text(culprit.added_pages),
                        format_percent(culprit.share_pct)),
            layout);
    }
    if (!cache.whole_host && cache.host[PAGES_ADDED] > 2 * cache.targets[PAGES_ADDED]) {
        text += sentence(
            "Most pages were added by processes that are not targets; -a on the host names them.",
            layout);
    }
    for (const FileSample& file :
         std::span(cache.victims).first(std::min(kVictimsShown, cache.victims.size()))) {
        const std::string owner =
            file.owner ? fmt::format(" of {} ({})", file.owner_comm, file.owner->text()) : "";
        text += sentence(fmt::format("Victim: {}{} lost {}, and {} was read again.",
                                     clip_front(printable(label_of(file)), layout.width - 10),
                                     owner, cache.size_text(file.pages[PAGES_EVICTED]),
                                     cache.size_text(cache.refaults_in(file.pages))),
                         layout);
    }
    return text;
}

// Said where the two differ enough to puzzle.
std::string dirtying_text(const Interval& interval, const TextLayout& layout) {
    constexpr double kLeastBytes = 1 << 20;
    const Figure written = column("written_bytes").read(interval.total);
    const double dirtied = column("dirtied_pages").read(interval.total).value_or(0);
    if (!written || std::max(dirtied, *written) < kLeastBytes) return {};
    if (*written > 2 * dirtied)
        return sentence(
            "WRITTEN exceeds DIRTIED because a page that is already dirty is not counted again.",
            layout);
    if (dirtied <= 2 * *written) return {};
    return sentence(
        "DIRTIED exceeds WRITTEN because the kernel counts a whole folio, which may be megabytes, "
        "at "
        "the first write to it after each sync or writeback. WRITTEN also leaves out mappings, "
        "io_uring and the filesystem's own records.",
        layout);
}

std::string cache_text(const Interval& interval, const CacheReport& cache,
                       const TextLayout& layout) {
    std::string tables;
    std::string notes;
    if (cache.targets.weight() > 0 || cache.read_hit_pct ||
        interval.total.sum(SUM_WRITTEN_BYTES) > 0 || cache.churning) {
        tables = totals_table(interval, cache, layout) +
                 ranking_table(cache, cache.files, "FILE", layout);
        if (cache.cgroups.rows.size() > 1)
            tables += ranking_table(cache, cache.cgroups, "CGROUP", layout);
        if (cache.churning) notes = churn_text(cache, layout);
        notes += dirtying_text(interval, layout);
        notes +=
            sentence(fmt::format("Estimates: HIT; ages and the targets' REREAD, from 1 page in {}.",
                                 cache.sample_period),
                     layout);
    }
    if (const std::uint64_t freed = cache.targets[PAGES_TMPFS_FREED]; freed > 0) {
        notes += sentence(fmt::format("tmpfs, counted apart: {} freed; the host now holds {}.",
                                      cache.size_text(freed), cache.size_text(cache.tmpfs_pages)),
                          layout);
    }
    return notes.empty() ? tables : tables + '\n' + notes;
}

std::string kswapd_text(const ReclaimReport& reclaim, std::uint64_t page_bytes,
                        const TextLayout& layout) {
    std::string text;
    for (const KswapdRow& node : reclaim.nodes) {
        if (node.wakeups == 0 && node.cpu_ns == 0) continue;
        text += sentence(
            fmt::format("kswapd{}: {}, {} evicted, {} of CPU ({} of a core), of which {} "
                        "in systoll's probes.",
                        node.node, plural(node.wakeups, "wakeup"),
                        format_bytes(real(node.evicted_pages * page_bytes)), time_text(node.cpu_ns),
                        format_figure(node.core_pct, Unit::kPercent), time_text(node.probe_ns)),
            layout);
    }
    if (text.empty()) return text;
    if (reclaim.kswapd_ns_per_gib)
        text += sentence(fmt::format("That is {} of kswapd for each GiB added to the cache.",
                                     time_text(reclaim.kswapd_ns_per_gib)),
                         layout);
    return '\n' + text;
}

std::string stalls_text(const ReclaimReport& reclaim, const TextLayout& layout) {
    if (reclaim.host.count == 0) return {};
    Table table;
    for (const char* heading : {"STALLS", "STALLED", "P50", "P99", "MAX", "PID"})
        table.add_column(heading, kNumber);
    for (const char* heading : {"COMMAND", "CAUSE", "IN"}) table.add_column(heading, kName);
    const auto shown = first_rows(reclaim.stalls, layout);
    for (const StallRow& row : shown) {
        const Tally& tally = row.tally;
        table.add_row({format_figure(tally.sums[SUM_COUNT], Unit::kCount),
                       time_text(tally.sums[SUM_SPENT_NS]), time_text(tally.percentile_ns(0.5)),
                       time_text(tally.percentile_ns(0.99)), time_text(tally.percentile_ns(1)),
                       row.id.text(), row.comm, std::string(stall_cause_name(row.cause)),
                       stall_place(row.call)});
    }
    std::string summary =
        fmt::format("Memory stalls: {} for {} in the targets; {} for {} on the host.",
                    format_exact(reclaim.targets.count), time_text(reclaim.targets.ns),
                    format_exact(reclaim.host.count), time_text(reclaim.host.ns));
    if (reclaim.causes.at(STALL_DIRTY).host.count > 0)
        summary += " Dirty stalls are the pauses that the kernel planned.";
    return '\n' + (table.empty() ? "" : table.render(layout.width)) + sentence(summary, layout);
}

}  // namespace

std::string memory_text(const Interval& interval, const TextLayout& layout) {
    std::string text;
    if (interval.cache) text += cache_text(interval, *interval.cache.data, layout);
    if (interval.reclaim)
        text += kswapd_text(*interval.reclaim.data, interval.total.page_bytes, layout) +
                stalls_text(*interval.reclaim.data, layout);
    std::string missing;
    if (!interval.cache.unavailable.empty())
        missing += sentence("No page-cache figures: " + interval.cache.unavailable + '.', layout);
    if (!interval.reclaim.unavailable.empty())
        missing += sentence("No reclaim figures: " + interval.reclaim.unavailable + '.', layout);
    return missing.empty() ? text : text + '\n' + missing;
}

}  // namespace systoll
