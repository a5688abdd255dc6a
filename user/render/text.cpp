#include "render/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "base/units.h"
#include "core/overview.h"
#include "render/text_columns.h"

namespace systoll {
namespace {

constexpr std::size_t kShortReportLines = 40;
constexpr std::size_t kUsualRows = 15;
constexpr std::size_t kFewestRows = 2;
// Of the first table, which says who is at fault.
constexpr std::size_t kFewestLeadingRows = 5;
constexpr std::size_t kFewestTables = 2;
constexpr std::size_t kMostBriefRows = 10;
constexpr std::size_t kBriefFindings = 3;

std::size_t at_most(std::size_t count, std::size_t limit) {
    return limit == 0 ? count : std::min(count, limit);
}

std::string rest_of(const Table& table, std::size_t shown) {
    std::uint64_t calls = 0;
    double cpu_ns = 0;
    for (std::size_t row = shown; row < table.rows.size() && table.costs(row) != nullptr; row++) {
        calls += table.costs(row)->calls();
        cpu_ns += table.costs(row)->cpu_cost_ns();
    }
    return fmt::format(
        "and {} more{} (--top 0 shows all)\n", format_exact(table.rows.size() - shown),
        calls > 0 ? fmt::format(": {}, {}", plural(calls, "call"), format_time(cpu_ns)) : "");
}

// Of the first `most` rows, leaves off those at the end that cost next to nothing.
std::size_t notable_rows(const Table& table, std::size_t most) {
    constexpr double kNotableShare = 0.01;
    constexpr std::size_t kAlwaysShown = 3;
    if (table.costs(0) == nullptr) return std::min(most, table.look.notable_rows);
    const auto time_of = [](const Costs& costs) {
        return std::pair(costs.cpu_cost_ns(),
                         costs.sum(SUM_BLOCKED_NS) + costs.sum(SUM_RUNNABLE_NS));
    };
    double all_cpu_ns = 0;
    double all_wait_ns = 0;
    for (std::size_t row = 0; row < table.rows.size(); row++) {
        all_cpu_ns += time_of(*table.costs(row)).first;
        all_wait_ns += time_of(*table.costs(row)).second;
    }
    for (; most > kAlwaysShown; most--) {
        const auto [cpu_ns, wait_ns] = time_of(*table.costs(most - 1));
        if (cpu_ns > kNotableShare * all_cpu_ns ||
            wait_ns > kNotableShare * (all_cpu_ns + all_wait_ns))
            break;
    }
    return most;
}

Table with_brief_rows_first(Table table) {
    const std::set<const void*> brief(table.brief_rows->begin(), table.brief_rows->end());
    std::vector<const void*> rows = *table.brief_rows;
    std::ranges::copy_if(table.rows, std::back_inserter(rows),
                         [&](const void* row) { return !brief.contains(row); });
    table.rows = std::move(rows);
    return table;
}

class Page {
public:
    // The limits are for the tables that the user did not ask for.
    Page(const Interval& interval, const TextLayout& layout, std::size_t brief_rows,
         std::size_t brief_tables)
        : interval_(interval),
          layout_(layout),
          brief_rows_(brief_rows),
          brief_tables_(brief_tables) {}

    void add_findings() {
        const std::vector<Finding>& findings = interval_.findings;
        const std::size_t all = findings.size();
        const std::size_t shown =
            layout_.full || layout_.top == 0 ? all : std::min({all, kBriefFindings, brief_rows_});
        for (const Finding& finding : std::span(findings).first(shown))
            text_ += '\n' + sentence(fmt::format("[{}] {}", finding.id, finding.text()), layout_);
        if (shown < all)
            text_ +=
                fmt::format("and {} (--full shows all)\n", plural(all - shown, "more finding"));
        text_ +=
            '\n' + sentence(all == 0 ? no_findings_text(interval_) : interval_.summary, layout_);
    }

    void add(const Section& section) {
        bool follows_table = false;
        for (const Table& table : section.tables) {
            if (!shows(table.look.shown) || table.rows.empty()) continue;
            const bool stays = table.look.shown == Shown::kAlways ||
                               (section.has_evidence && !std::exchange(has_evidence_, true));
            if (!stays && ++tables_ > brief_tables_) continue;
            add(table);
            follows_table = true;
        }
        std::vector<Note> all = section.all_notes();
        if (tables_ > brief_tables_ && !follows_table)
            std::erase_if(all, [](const Note& note) { return note.shown != Shown::kAlways; });
        const std::string notes = text_of(all);
        // Lone notes of one subject after another stay together.
        if (!notes.empty() && !follows_table && !ends_in_notes_) text_ += '\n';
        text_ += notes;
        if (follows_table || !notes.empty()) ends_in_notes_ = !follows_table;
    }

    void add_ending() {
        if (tables_ > brief_tables_)
            text_ += fmt::format("and {} (--full shows all)\n",
                                 plural(tables_ - brief_tables_, "more table"));
    }

    [[nodiscard]] std::size_t tables() const { return std::min(tables_, brief_tables_); }
    [[nodiscard]] bool can_lose_a_table() const {
        return tables() + (has_evidence_ ? 1 : 0) > kFewestTables;
    }
    [[nodiscard]] const std::string& text() const { return text_; }
    [[nodiscard]] std::size_t lines() const {
        return std::ranges::count(text_, '\n') - asked_lines_;
    }

private:
    [[nodiscard]] bool shows(Shown shown) const {
        return shown >= (layout_.full ? Shown::kInFull : Shown::kBriefly);
    }

    [[nodiscard]] std::string text_of(const std::vector<Note>& notes) const {
        std::string text;
        for (const Note& note : notes)
            text += shows(note.shown) ? sentence(note.text, layout_) : "";
        return text;
    }

    void add(const Table& table) {
        if (table.look.shown == Shown::kAlways || layout_.full || layout_.top)
            return add(table, at_most(table.rows.size(), layout_.top.value_or(kUsualRows)));
        const std::size_t room =
            tables_ == 1 ? std::max(brief_rows_, kFewestLeadingRows) : brief_rows_;
        if (table.brief_rows && !interval_.filtered)
            return add(with_brief_rows_first(table), std::min(room, table.brief_rows->size()));
        std::size_t rows = std::min(table.rows.size(), room);
        if (!interval_.filtered) rows = notable_rows(table, rows);
        // The line that sums up the rest is no shorter than one row.
        add(table, rows + 1 == table.rows.size() ? rows + 1 : rows);
    }

    void add(const Table& table, std::size_t rows) {
        std::vector<std::string> parts = lay_out(table, rows, layout_.width, layout_.full);
        if (rows < table.rows.size()) parts.front() += rest_of(table, rows);
        const std::string text = '\n' + join(parts, "\n") + text_of(table.notes);
        if (table.look.shown == Shown::kAlways) asked_lines_ += std::ranges::count(text, '\n');
        text_ += text;
    }

    const Interval& interval_;
    const TextLayout& layout_;
    std::size_t brief_rows_;
    std::size_t brief_tables_;
    std::size_t tables_ = 0;
    std::string text_;
    std::size_t asked_lines_ = 0;
    bool ends_in_notes_ = false;
    bool has_evidence_ = false;
};

}  // namespace

std::string sentence(const std::string& text, const TextLayout& layout) {
    return wrap(printable(text), layout.width, 2);
}

std::string interval_text(const Interval& interval, const TextLayout& layout) {
    const std::vector<Section> sections = publish(interval);
    std::string head;
    if (interval.span) {
        for (const std::string& line : span_sentences(*interval.span))
            head += sentence(line, layout);
    }
    head += wrap(headline(interval), layout.width);
    // To fit, the tables get shorter, and then the last of them go, but for the evidence.
    for (std::size_t rows = kMostBriefRows, tables = SIZE_MAX;;) {
        Page page(interval, layout, rows, tables);
        page.add_findings();
        for (const Section& section : sections) page.add(section);
        page.add_ending();
        if (layout.full || layout.top || page.lines() < kShortReportLines ||
            (rows == kFewestRows && !page.can_lose_a_table()))
            return head + page.text();
        if (rows > kFewestRows) {
            rows--;
        } else {
            tables = page.tables() - 1;
        }
    }
}

}  // namespace systoll
