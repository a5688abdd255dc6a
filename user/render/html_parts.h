// The page, tables and charts that the HTML reports are made of. Every string that they take is
// text, and is escaped, unless its name ends in _html.
#pragma once

#include <string>
#include <vector>

#include "account/code.h"
#include "account/timeline.h"
#include "core/table.h"

namespace systoll {

std::string escape_html(std::string_view text);
std::string html_page(const std::string& title, const std::string& body_html);
std::string html_paragraph(const std::string& text, const char* style_class = "");
// Nothing if the body is empty.
std::string html_section(const std::string& title, const std::string& body_html);

// A section that opens on a click.
std::string html_folded(const std::string& title, const std::string& body_html);

struct HtmlCell {
    std::string html;
    Figure order = std::nullopt;  // what it sorts by; a cell without it is text
};

HtmlCell text_cell(const std::string& text);

// A click on a heading sorts it.
class HtmlTable {
public:
    void add_column(std::string_view heading, std::string_view help, bool is_text);
    void add_row(const std::vector<HtmlCell>& cells);
    [[nodiscard]] std::string render() const;

private:
    std::string head_;
    std::string body_;
};

// With every column that has something to tell. Those that do not fit follow in more tables.
std::string html_table(const Table& table);
// Its first rows, with the columns that fit.
std::string html_brief_table(const Table& table);
// Its first rows, each with a bar of its steps.
std::string html_timelines(const Table& table);

struct ChartSeries {
    std::string name;
    std::vector<std::pair<double, double>> points;
    const char* state = nullptr;  // of the account: it is drawn solid, in that colour
};

// x is in seconds: since 1970 if `by_clock`.
std::string time_chart(const std::string& title, const std::vector<ChartSeries>& series, Unit unit,
                       const std::string& y_label, bool by_clock = false);
std::string density_chart(const std::string& title,
                          const std::vector<std::pair<std::string, const Tally*>>& tallies);
std::string heat_map(const std::string& title, const Timeline& timeline);
// Of the active time.
std::string flame_graph(const CodeLeaves& code);
std::string flame_graph_of_change(const std::vector<FlameStack>& stacks);

}  // namespace systoll
