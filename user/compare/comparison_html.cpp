#include <utility>

#include "compare/comparison_text.h"
#include "render/html_parts.h"

namespace systoll {
namespace {

std::string changes_table(const std::vector<Change>& changes) {
    HtmlTable table;
    for (const char* heading : {"WHAT", "A", "B"}) table.add_column(heading, "", true);
    for (const auto& [what, values] : changes)
        table.add_row({text_cell(what), text_cell(values[0]), text_cell(values[1])});
    return changes.empty() ? html_paragraph("Nothing.") : table.render();
}

std::string metric_table(const Comparison& comparison) {
    HtmlTable table;
    for (const std::string& heading : comparison_headings())
        table.add_column(heading, "", heading == "METRIC" || heading == "VERDICT");
    for (const ComparedRow& row : comparison.rows) {
        if (is_unchanged_count(row)) continue;
        const std::array<Figure, 7> orders{std::nullopt,
                                           row.a,
                                           row.b,
                                           row.speed,
                                           row.low.value_or(-1),
                                           row.detectable_pct.value_or(-1),
                                           std::nullopt};
        std::vector<HtmlCell> cells;
        for (const std::string& text : comparison_cells(comparison, row))
            cells.push_back({escape_html(text), orders.at(cells.size())});
        if (row.verdict == Verdict::kDifferent)
            cells.back().html = "<b>" + cells.back().html + "</b>";
        table.add_row(cells);
    }
    return table.render() +
           html_paragraph("Syscalls with the same count on both sides are left out.", "faint");
}

}  // namespace

std::string comparison_html(const Comparison& comparison) {
    std::string html =
        html_paragraph(side_text(comparison, 0)) + html_paragraph(side_text(comparison, 1));
    std::string changes;
    for (const Explanation& each : comparison.explained.explanations)
        changes += each.is_effect ? html_paragraph("In turn, " + each.text)
                                  : html_paragraph(each.text, "warning");
    if (changes.empty() && comparison.explained.is_traced)
        changes = html_paragraph(no_change_text(comparison));
    html += html_section("What changed", changes);
    html += html_section("Flame graph of the difference",
                         flame_graph_of_change(comparison.explained.stacks));
    if (!comparison.findings.empty())
        html += html_section("Findings", changes_table(comparison.findings));
    html += html_section("What differs in the environment", changes_table(comparison.environment));
    std::string verdict;
    const char* style = "";
    for (const std::string& line : conclusions(comparison, true))
        verdict += html_paragraph(line, std::exchange(style, "faint"));
    html += html_section("Relative speed",
                         verdict + html_folded("Every metric", metric_table(comparison)));
    std::string charts;
    for (const auto& [key, tallies] : comparison.densities)
        charts += density_chart(metric_label(key, comparison.basis),
                                {{"A", tallies.data()}, {"B", &tallies[1]}});
    if (!charts.empty())
        html += html_section("Distributions, all runs together",
                             "<div class=\"charts\">" + charts + "</div>");
    return html_page("systoll compare", html);
}

}  // namespace systoll
