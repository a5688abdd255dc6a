#include <utility>

#include "compare/comparison_text.h"
#include "render/html_parts.h"

namespace systoll {
namespace {

std::string changes_table(const std::vector<Comparison::Change>& changes) {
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
    const char* style = "lead";
    for (const std::string& line : conclusions(comparison))
        html += html_paragraph(line, std::exchange(style, "faint"));
    if (!comparison.changes.empty())
        html += html_section("Findings and programs", changes_table(comparison.changes));
    html += html_section("What differs in the environment", changes_table(comparison.environment));
    html += html_section("Relative speed", metric_table(comparison));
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
