#include "subjects/cache/tables.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "base/units.h"
#include "core/columns.h"
#include "subjects/cache/columns.h"

namespace systoll {
namespace {

using enum Field::Kind;

constexpr std::size_t kVictimsNamed = 3;
constexpr std::size_t kLongestPath = 70;
// Less than this, coming and going, is not worth a place in the short report.
constexpr double kNotableBytes = 16 << 20;
constexpr std::string_view kNoPages = "No pages came or went in this span.";

std::string label_of(const FileSample& file) {
    return file.deleted ? file.path + " (deleted)" : file.path;
}

// With a `metric`, each is served under it, with what happened as a label.
template <typename Row, typename Pages, typename Refaulted>
void add_pages(Layout<Row>& layout, const CacheReport& cache, Pages pages_of,
               Refaulted refaulted_of, MetricSpec metric = {}) {
    const auto field = [&](std::string_view key, int rank) {
        metric.label_value = key.substr(0, key.find('_'));
        return Field::of_column(key).ranked(rank).served(metric);
    };
    const auto bytes_of = [&](page_counter counter) {
        return [&cache, pages_of, counter](const Row& row) {
            return cache.bytes(std::invoke(pages_of, row)[counter]);
        };
    };
    layout.add(field("added_pages", 0), bytes_of(PAGES_ADDED))
        .add(field("evicted_pages", 1), bytes_of(PAGES_EVICTED))
        .add(field("dropped_pages", 2), bytes_of(PAGES_DROPPED))
        .add(field("dirtied_pages", 1), bytes_of(PAGES_DIRTIED))
        .add(field("refaulted_pages", 1), [&cache, refaulted_of](const Row& row) {
            return cache.bytes(std::invoke(refaulted_of, row));
        });
}

Layout<FileSample> place_layout(const CacheReport& cache, const Field& name) {
    Layout<FileSample> layout;
    layout.add(name, label_of)
        .add(Field::json("path"), &FileSample::path)
        .add(Field::json("partial"), &FileSample::partial);
    add_pages(layout, cache, &FileSample::pages,
              [&cache](const FileSample& row) { return cache.refaults_in(row.pages); });
    return layout;
}

Layout<FileSample> file_layout(const CacheReport& cache, std::string_view heading) {
    return place_layout(cache, Field::name("", heading, "The file whose pages these are.", kPath))
        .add(Field::json("deleted"), &FileSample::deleted)
        .add(Field::json("pid"), &FileSample::owner)
        .add(Field::name("comm", "OWNER", "The last target to add pages to it.").ranked(3),
             [](const FileSample& row) { return row.owner ? Value(row.owner_comm) : Value(); });
}

Table ranking_table(const Layout<FileSample>& layout, const Ranking& ranking) {
    Table table = layout.over(ranking.rows);
    if (ranking.other.all_zero()) return table;
    const auto other = std::make_shared<FileSample>(
        FileSample{std::string(kOtherRow), true, false, ranking.other, {}, ""});
    table.rows.push_back(other.get());
    table.owned = other;
    return table;
}

// The host, the targets, or one program.
struct User {
    Value id;
    std::string name;
    PageCounts pages;
    Figure refaulted;
    const Costs* costs;  // none if its calls were not all traced
};

Table users_table(const Interval& interval, const CacheReport& cache) {
    std::vector<User> users;
    for (const ProgramRow& program : interval.programs) {
        const Costs& costs = program.costs();
        const PageCounts pages = pages_of(costs);
        if (pages.weight() == 0 && !read_hit_pct(costs) && costs.sum(SUM_WRITTEN_BYTES) == 0)
            continue;
        users.push_back(
            {program.processes > 1 ? Value(fmt::format("x{}", program.processes)) : program.sum->id,
             program.name, pages, cache.refaults_in(pages), &costs});
    }
    std::ranges::sort(users, std::greater{}, [](const User& user) {
        return std::pair(user.pages.weight(), user.costs->cpu_cost_ns());
    });
    if (!cache.whole_host && users.size() != 1)
        users.insert(users.begin(), {"", "the targets", cache.targets,
                                     cache.refaults_in(cache.targets), &interval.total});
    users.insert(users.begin(), {"", "the host", cache.host, cache.host_refaulted_pages,
                                 cache.whole_host ? &interval.total : nullptr});
    Layout<User> layout;
    layout.add(Field::pid(), &User::id)
        .add(Field::name("", "PAGE CACHE OF", "Whose pages these are."), &User::name);
    add_pages(layout, cache, &User::pages, &User::refaulted);
    for (const char* key : {"written_bytes", "read_hit_pct"}) {
        layout.add(Field::of_column(key).ranked(1), [&source = column(key)](const User& user) {
            return user.costs != nullptr ? source.read(*user.costs) : std::nullopt;
        });
    }
    return layout.owning(std::move(users));
}

std::vector<Table> records_of(const CacheReport& cache) {
    Layout<CacheReport> targets;
    add_pages(targets, cache, &CacheReport::targets, &CacheReport::refaulted_pages);
    targets
        .add(Field::json("tmpfs_freed_pages"),
             [](const CacheReport& it) { return it.targets[PAGES_TMPFS_FREED]; })
        .add(Field::json("page_bytes"), &CacheReport::page_bytes)
        .add(Field::json("read_hit_pct"), &CacheReport::read_hit_pct);
    Layout<CacheReport> host;
    add_pages(host, cache, &CacheReport::host, &CacheReport::host_refaulted_pages,
              {"host_cache_bytes_total",
               "Data that entered, left or changed in the host's page cache.", "event"});
    host.add(Field::json("tmpfs_freed_pages"),
             [](const CacheReport& it) { return it.host[PAGES_TMPFS_FREED]; })
        .add(Field::json("cached_pages"), &CacheReport::cached_pages)
        .add(Field::json("tmpfs_pages"), &CacheReport::tmpfs_pages)
        .add(Field::json("turnover_ns"),
             [](const CacheReport& it) { return whole(it.turnover_ns); });
    return {
        targets.record(cache).at("cache"),
        host.record(cache).at("cache.host"),
        Layout<CacheReport>()
            .add(Field::json("one_page_in"), &CacheReport::sample_period)
            .add(Field::json("eviction_age_p50_ns"), &CacheReport::age_p50_ns)
            .add(Field::json("eviction_age_p99_ns"), &CacheReport::age_p99_ns)
            .add(Field::json("reread_pct"), &CacheReport::reread_pct)
            .record(cache)
            .at("cache.sampled"),
        Layout<Culprit>()
            .add(Field::json("pid"), [](const Culprit& row) { return row.program.sum->id; })
            .add(Field::json("comm"), [](const Culprit& row) { return row.program.sum->comm; })
            .add(Field::json("added_pages"), &Culprit::added_pages)
            .add(Field::json("share_pct"), &Culprit::share_pct)
            .over(cache.culprits)
            .at("cache.culprits"),
    };
}

void add_churn_notes(const CacheReport& cache, std::vector<Note>& notes) {
    std::string text =
        fmt::format("Churn: the host's {} cache turns over in {}.",
                    cache.size_text(cache.cached_pages), time_text(cache.turnover_ns));
    if (cache.age_p50_ns)
        text += fmt::format(" Evicted pages were {} old (p99 {}).", time_text(cache.age_p50_ns),
                            time_text(cache.age_p99_ns));
    if (cache.reread_pct)
        text +=
            fmt::format(" {} of what was evicted came back.", format_percent(*cache.reread_pct));
    notes.push_back({text, Shown::kBriefly});
    for (const Culprit& culprit : cache.culprits) {
        notes.push_back(
            {fmt::format("Culprit: {} added {}, {} of all that was added.", culprit.program.text(),
                         cache.size_text(culprit.added_pages), format_percent(culprit.share_pct)),
             Shown::kBriefly});
    }
    if (!cache.whole_host && cache.host[PAGES_ADDED] > 2 * cache.targets[PAGES_ADDED])
        notes.push_back(
            {"Most pages were added by processes that are not targets; -a on the host names them.",
             Shown::kBriefly});
    for (std::size_t i = 0; i < std::min(kVictimsNamed, cache.victims.size()); i++) {
        const FileSample& file = cache.victims[i];
        const std::string owner =
            file.owner ? fmt::format(" of {} ({})", file.owner_comm, file.owner->text()) : "";
        notes.push_back({fmt::format("Victim: {}{} lost {}, and {} was read again.",
                                     clip_front(printable(label_of(file)), kLongestPath), owner,
                                     cache.size_text(file.pages[PAGES_EVICTED]),
                                     cache.size_text(cache.refaults_in(file.pages))),
                         briefly_if(i == 0)});
    }
}

// Said where the two differ enough to puzzle.
void add_dirtying_note(const Interval& interval, Table& table) {
    constexpr double kLeastBytes = 1 << 20;
    const Figure written = column("written_bytes").read(interval.total);
    const double dirtied = column("dirtied_pages").read(interval.total).value_or(0);
    if (!written || std::max(dirtied, *written) < kLeastBytes) return;
    if (*written > 2 * dirtied)
        table.notes.push_back(
            {"WRITTEN exceeds DIRTIED because a page that is already dirty is not counted again.",
             Shown::kBriefly});
    if (dirtied > 2 * *written)
        table.notes.push_back(
            {"DIRTIED exceeds WRITTEN because the kernel counts a whole folio, which may be "
             "megabytes, at the first write to it "
             "after each sync or writeback. WRITTEN also leaves out mappings, io_uring and the "
             "filesystem's own records.",
             Shown::kBriefly});
}

std::string summary_of(const CacheReport& cache) {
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

}  // namespace

Section cache_section(const Interval& interval, const CacheReport& cache) {
    const bool is_used = cache.targets.weight() > 0 || cache.read_hit_pct ||
                         interval.total.sum(SUM_WRITTEN_BYTES) > 0 || cache.churning;
    const Shown in_full = is_used ? Shown::kInFull : Shown::kNever;
    const bool matters = cache.churning || cache.bytes(cache.targets.weight()) >= kNotableBytes;
    const Shown shown = matters ? Shown::kBriefly : in_full;
    Table users = users_table(interval, cache)
                      .looking({"Page cache by program", "programs", shown, "ADDED", kNoPages});
    add_dirtying_note(interval, users);
    users.notes.push_back(
        {fmt::format("Estimates: HIT; ages and the targets' REREAD, from 1 page in {}.",
                     cache.sample_period),
         Shown::kBriefly});
    Section section{{
        ranking_table(file_layout(cache, "FILE"), cache.files)
            .at("cache.files")
            .looking({"Page cache by file", "files", shown, "ADDED", kNoPages}),
        std::move(users),
        file_layout(cache, "VICTIM")
            .over(cache.victims)
            .at("cache.victims")
            .looking({"Files that lost pages to others", "victims", in_full, "EVICTED",
                      "No file is losing pages to another process's I/O."}),
        ranking_table(
            place_layout(
                cache, Field::name("", "CGROUP", "The memory cgroup that the pages are charged to.",
                                   kPath)),
            cache.cgroups)
            .at("cache.cgroups")
            .looking({"Page cache by cgroup", "cgroups",
                      cache.cgroups.rows.size() > 1 ? in_full : Shown::kNever, "ADDED", kNoPages}),
    }};
    std::ranges::move(records_of(cache), std::back_inserter(section.tables));
    section.summary = summary_of(cache);
    if (cache.churning) add_churn_notes(cache, section.notes);
    if (const std::uint64_t freed = cache.targets[PAGES_TMPFS_FREED]; freed > 0)
        section.notes.push_back(
            {fmt::format("tmpfs, counted apart: {} freed; the host now holds {}.",
                         cache.size_text(freed), cache.size_text(cache.tmpfs_pages))});
    return section;
}

}  // namespace systoll
