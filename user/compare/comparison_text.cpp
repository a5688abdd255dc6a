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

std::vector<std::string> conclusions(const Comparison& comparison) {
    std::vector<std::string> lines{fmt::format("Verdict: {}.", verdict_name(comparison.verdict))};
    if (comparison.verdict == Verdict::kTooFewRuns) {
        lines[0] += fmt::format(
            " So few {0}s cannot show how much {0}s vary: they may agree by luck. Give each side "
            "at least four, and better five.",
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
    lines.push_back(
        fmt::format("SPEED is A / B, so under 1 means that B costs more. The unit of evidence is "
                    "the {}. The intervals hold "
                    "together with 95% confidence. FINDS is the least difference that would show "
                    "four times in five.",
                    comparison.unit()));
    lines.insert(lines.end(), comparison.cautions.begin(), comparison.cautions.end());
    return lines;
}

std::string comparison_text(const Comparison& comparison, std::size_t width) {
    const TextLayout layout{width};
    std::string text = sentence(side_text(comparison, 0), layout) +
                       sentence(side_text(comparison, 1), layout) + '\n';
    if (comparison.environment.empty()) text += "The environments are the same.\n";
    for (const auto* changes : {&comparison.environment, &comparison.changes}) {
        for (const auto& [what, values] : *changes)
            text += sentence(fmt::format("Differs: {}. A: {}. B: {}.", what, values[0], values[1]),
                             layout);
    }

    TextTable table;
    for (const std::string& heading : comparison_headings())
        table.add_column(heading,
                         heading == "METRIC" ? TextTable::Kind::kName : TextTable::Kind::kNumber);
    std::size_t same = 0;
    for (const ComparedRow& row : comparison.rows) {
        if (is_unchanged_count(row)) {
            same++;
        } else {
            table.add_row(comparison_cells(comparison, row));
        }
    }
    text += '\n' + table.render(width);
    if (same > 0)
        text += fmt::format("and {} with the same count on both sides\n", plural(same, "syscall"));
    text += '\n';
    for (const std::string& line : conclusions(comparison)) text += sentence(line, layout);
    return text;
}

std::string comparison_json(const Comparison& comparison) {
    constexpr std::array kBases{"run", "operation", "second"};
    return document([&](JsonWriter& json) {
        json.field("verdict", verdict_name(comparison.verdict));
        json.field("evidence", comparison.unit());
        json.field("detect_pct", comparison.detect_pct);
        json.key("sides").objects(comparison.sides, [&](const Comparison::SideFacts& side) {
            json.field("name", side.name);
            json.field("runs", side.runs);
            json.field("boots", side.boots);
        });
        const auto write_change = [&](const Comparison::Change& change) {
            json.field("what", change.what);
            json.field("a", change.values[0]);
            json.field("b", change.values[1]);
        };
        json.key("environment").objects(comparison.environment, write_change);
        json.key("changes").objects(comparison.changes, write_change);
        json.key("rows").objects(comparison.rows, [&](const ComparedRow& row) {
            const auto if_ratio = [&](Figure figure) {
                return row.has_ratio() ? figure : std::nullopt;
            };
            json.field("metric", metric_id(row.key.metric));
            json.field("name", row.key.name.empty() ? std::nullopt : std::optional(row.key.name));
            json.field("unit", unit_of(row.key.metric) == Unit::kTime ? "ns" : "count");
            json.field("per", is_amount(row.key.metric)
                                  ? kBases.at(static_cast<std::size_t>(comparison.basis))
                                  : "event");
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
