#include "compare/comparison_text.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "base/units.h"
#include "render/json.h"
#include "render/text.h"
#include "render/text_table.h"

namespace systoll {
namespace {

constexpr std::size_t kMostNamed = 6;
constexpr std::size_t kMostBriefItems = 8;
constexpr int kMostBriefLines = 30;
// Past this ratio, the two figures say more than a percentage does.
constexpr double kLargestInPercent = 10;

std::string speed_text(double speed) {
    if (speed >= 999.5) return ">999";
    if (speed < 0.01) return "<0.01";
    return fmt::format("{:.{}f}", speed, speed >= 9.995 ? 0 : 2);
}

std::string reach_text(double pct) {
    return pct >= 999.5 ? ">999%" : format_percent(pct);
}

std::string change_text(const ComparedRow& row) {
    if (!row.has_ratio()) return row.a == 0 ? "only in B" : "only in A";
    if (std::max(row.speed, 1 / row.speed) <= kLargestInPercent)
        return fmt::format("{:+.1f}%", 100 * (row.b / row.a - 1));
    const Unit unit = unit_of(row.key.metric);
    return fmt::format("from {} to {}", format_figure(row.a, unit), format_figure(row.b, unit));
}

std::string differences_with(Verdict verdict, const Comparison& comparison) {
    std::vector<std::string> parts;
    std::size_t more = 0;
    for (const ComparedRow& row : comparison.rows) {
        if (row.verdict != verdict) continue;
        if (parts.size() == kMostNamed) {
            more++;
        } else {
            parts.push_back(metric_label(row.key, comparison.basis) + ' ' + change_text(row));
        }
    }
    return join(parts, ", ") + (more > 0 ? fmt::format(", and {} more", more) : "");
}

std::string power_text(const Comparison& comparison, const ComparedRow& row) {
    std::string start =
        fmt::format("In {}, a difference of {} would have been found.",
                    metric_label(row.key, comparison.basis), reach_text(*row.detectable_pct));
    if (*row.more_needed == 0) return start;
    return fmt::format("{} Finding {:g}% needs about {} a side.", start, comparison.detect_pct,
                       plural(static_cast<std::uint64_t>(*row.more_needed),
                              std::string("more ") + comparison.unit()));
}

// Collects at most `most` items of each kind.
class BriefList {
public:
    explicit BriefList(std::size_t most) : most_(most) {}

    bool takes() { return ++count_ <= most_; }
    [[nodiscard]] std::size_t left_out() const { return count_ - std::min(count_, most_); }

private:
    std::size_t most_;
    std::size_t count_ = 0;
};

std::string rows_text(const Comparison& comparison, const TextLayout& layout, BriefList& list) {
    TextTable table;
    for (const std::string& heading : comparison_headings())
        table.add_column(heading,
                         heading == "METRIC" ? TextTable::Kind::kName : TextTable::Kind::kNumber);
    bool has_rows = false;
    for (const ComparedRow& row : comparison.rows) {
        const bool is_brief =
            row.verdict == Verdict::kDifferent || row.key.metric == Metric::kWallTime;
        if (is_unchanged_count(row) || !(layout.full || is_brief) || !list.takes()) continue;
        table.add_row(comparison_cells(comparison, row));
        has_rows = true;
    }
    return has_rows ? '\n' + table.render(layout.width) : "";
}

// The programs' own come first, and last the facts that one kernel does not give.
std::vector<Change> by_weight(const Comparison& comparison) {
    std::vector<Change> changes = comparison.findings;
    std::ranges::copy(comparison.explained.setups, std::back_inserter(changes));
    const std::span host =
        std::span(comparison.environment)
            .first(comparison.environment.size() - comparison.explained.setups.size());
    for (const int rank : {0, 1, 2}) {
        std::ranges::copy_if(host, std::back_inserter(changes), [&](const Change& change) {
            return rank == (change.what == "kernel" || change.what == "crossing"
                                ? 0
                                : 1 + std::ranges::count(change.values, "-"));
        });
    }
    return changes;
}

std::string text_of(const Comparison& comparison, const TextLayout& layout, std::size_t most) {
    std::string text = sentence(side_text(comparison, 0), layout) +
                       sentence(side_text(comparison, 1), layout) + '\n';
    const std::vector<Explanation>& explanations = comparison.explained.explanations;
    if (explanations.empty() && comparison.explained.is_traced)
        text += sentence(no_change_text(comparison), layout);
    BriefList changes(most);
    for (const Explanation& each : explanations) {
        if (changes.takes())
            text += sentence((each.is_effect ? "In turn, " : "") + each.text, layout);
    }
    if (!text.ends_with("\n\n")) text += '\n';
    if (comparison.environment.empty()) text += "The environments are the same.\n";
    BriefList others(most);
    for (const auto& [what, values] : by_weight(comparison)) {
        if (others.takes())
            text += sentence(fmt::format("Differs: {}. A: {}. B: {}.", what, values[0], values[1]),
                             layout);
    }
    BriefList rows(most);
    text += rows_text(comparison, layout, rows) + '\n';
    for (const std::string& line : conclusions(comparison, layout.full))
        text += sentence(line, layout);
    if (layout.full) return text;
    const std::size_t more = changes.left_out() + others.left_out();
    return text + fmt::format("--full shows {}every row.\n",
                              more > 0 ? plural(more, "more difference") + " and " : "");
}

}  // namespace

bool is_unchanged_count(const ComparedRow& row) {
    return row.key.metric == Metric::kCalls && !row.key.name.empty() && row.a == row.b;
}

std::vector<std::string> comparison_headings() {
    return {"METRIC", "A", "B", "SPEED", "INTERVAL", "FINDS", "VERDICT"};
}

std::vector<std::string> comparison_cells(const Comparison& comparison, const ComparedRow& row) {
    const Unit unit = unit_of(row.key.metric);
    return {metric_label(row.key, comparison.basis),
            format_figure(row.a, unit),
            format_figure(row.b, unit),
            row.has_ratio() ? speed_text(row.speed) : "-",
            row.low && row.has_ratio() ? speed_text(*row.low) + ".." + speed_text(*row.high) : "-",
            row.detectable_pct ? reach_text(*row.detectable_pct) : "-",
            std::string(verdict_name(row.verdict))};
}

std::string side_text(const Comparison& comparison, std::size_t side) {
    const Comparison::SideFacts& facts = comparison.sides.at(side);
    return fmt::format("{}: {} ({}, {})", side == 0 ? 'A' : 'B', facts.name,
                       plural(facts.runs, "run"), plural(facts.boots, "boot"));
}

std::string no_change_text(const Comparison& comparison) {
    return comparison.days > 1 ? fmt::format(
                                     "No program differs from how it was at that time on most of "
                                     "the {} days before.",
                                     comparison.days)
                               : "No program's time changed by more than it varies.";
}

std::vector<std::string> conclusions(const Comparison& comparison, bool is_full) {
    std::vector<std::string> lines{fmt::format("Verdict: {}.", verdict_name(comparison.verdict))};
    if (comparison.verdict == Verdict::kTooFewRuns) {
        lines[0] += fmt::format(
            " So few {0}s can show that they differ, but not how much {0}s vary. For that, give "
            "each side five.",
            comparison.unit());
    } else {
        if (comparison.verdict == Verdict::kDifferent)
            lines[0] += " In B: " + differences_with(Verdict::kDifferent, comparison) + '.';
        const std::string unsure = differences_with(Verdict::kTooFewRuns, comparison);
        if (!unsure.empty())
            lines.push_back(fmt::format(
                "Not settled: {}. The same {}s, dealt to the sides at random, differ as much.",
                unsure, comparison.unit()));
    }
    const auto first = std::ranges::find_if(
        comparison.rows, [](const ComparedRow& row) { return row.detectable_pct.has_value(); });
    if (first != comparison.rows.end()) lines.push_back(power_text(comparison, *first));
    if (is_full)
        lines.push_back(fmt::format(
            "SPEED is A / B, so under 1 means that B costs more. The unit of evidence is "
            "the {}. The intervals hold "
            "together with 95% confidence. FINDS is the least difference that would show "
            "four times in five.",
            comparison.unit()));
    lines.insert(lines.end(), comparison.cautions.begin(), comparison.cautions.end());
    return lines;
}

std::string comparison_text(const Comparison& comparison, const TextLayout& layout) {
    if (layout.full) return text_of(comparison, layout, SIZE_MAX);
    for (std::size_t most = kMostBriefItems;; most--) {
        std::string text = text_of(comparison, layout, most);
        if (most == 1 || std::ranges::count(text, '\n') <= kMostBriefLines) return text;
    }
}

std::string comparison_json(const Comparison& comparison) {
    return document([&](JsonWriter& json) {
        json.field("verdict", verdict_name(comparison.verdict));
        json.field("evidence", comparison.unit());
        json.field("detect_pct", comparison.detect_pct);
        json.key("sides").objects(comparison.sides, [&](const Comparison::SideFacts& side) {
            json.field("name", side.name);
            json.field("runs", side.runs);
            json.field("boots", side.boots);
        });
        const auto write_change = [&](const Change& change) {
            json.field("what", change.what);
            json.field("a", change.values[0]);
            json.field("b", change.values[1]);
        };
        json.key("environment").objects(comparison.environment, write_change);
        std::vector<Change> changes = comparison.findings;
        std::ranges::copy(comparison.programs, std::back_inserter(changes));
        json.key("changes").objects(changes, write_change);
        json.key("explanations")
            .objects(comparison.explained.explanations, [&](const Explanation& each) {
                const auto unless_blank = [](const std::string& text) {
                    return text.empty() ? std::nullopt : std::optional(text);
                };
                json.field("program", each.program);
                json.field("kind", each.kind);
                json.field("object", unless_blank(each.object));
                json.field("code", unless_blank(each.code));
                json.field("per", each.per);
                json.field("a_ns", whole(each.ns[0]));
                json.field("b_ns", whole(each.ns[1]));
                json.field("effect", each.is_effect);
                json.field("text", each.text);
            });
        json.field("days", comparison.days);
        json.key("rows").objects(comparison.rows, [&](const ComparedRow& row) {
            const auto if_ratio = [&](Figure figure) {
                return row.has_ratio() ? figure : std::nullopt;
            };
            json.field("metric", metric_id(row.key.metric));
            json.field("name", row.key.name.empty() ? std::nullopt : std::optional(row.key.name));
            json.field("unit", unit_of(row.key.metric) == Unit::kTime ? "ns" : "count");
            json.field("per", is_amount(row.key.metric) ? basis_name(comparison.basis) : "event");
            json.field("a", row.a);
            json.field("b", row.b);
            json.field("relative_speed", if_ratio(row.speed));
            json.field("low", if_ratio(row.low));
            json.field("high", if_ratio(row.high));
            json.field("p", row.p);
            json.field("verdict", verdict_name(row.verdict));
            json.field("detectable_pct", row.detectable_pct);
            json.field("more_needed", row.more_needed);
        });
        json.key("cautions").array([&] {
            for (const std::string& caution : comparison.cautions) json.value(caution);
        });
    });
}

}  // namespace systoll
