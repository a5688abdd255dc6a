#include <fmt/core.h>

#include <algorithm>

#include "render/html_parts.h"

namespace systoll {
namespace {

constexpr std::size_t kMostRows = 500;

// Its length is the row's CPU cost, against the dearest row's.
HtmlCell cost_bar(const Costs& costs, double most_ns) {
    const auto width = [&](double ns) { return most_ns > 0 ? 100 * ns / most_ns : 0; };
    return {
        fmt::format(
            R"(<span class="bar"><i class="crossing" style="width:{:.1f}%"></i><i class="kernel" style="width:{:.1f}%"></i></span>)",
            width(costs.sum(SUM_CROSSING_NS)), width(costs.kernel_ns().value_or(0))),
        costs.cpu_cost_ns()};
}

bool is_text(const Field& field) {
    return field.kind != Field::Kind::kFigure && field.kind != Field::Kind::kId;
}

HtmlCell cell_of(const Table& table, std::size_t row, std::size_t field) {
    const Value value = table.cell(row, field);
    HtmlCell cell = text_cell(text_of(value, table.fields()[field].unit));
    if (is_text(table.fields()[field])) return cell;
    const auto* id = std::get_if<TaskId>(&value);
    cell.order = id != nullptr ? id->id : table.figure(row, field).value_or(-1);
    return cell;
}

std::vector<std::size_t> telling_fields(const Table& table, std::size_t rows) {
    std::vector<std::size_t> chosen;
    for (std::size_t i = 0; i < table.fields().size(); i++) {
        const Field& field = table.fields()[i];
        if (field.heading.empty()) continue;
        bool tells = field.rank == 0;
        for (std::size_t row = 0; row < rows && !tells; row++)
            tells = is_text(field) ? table.text(row, i).size() > 1 : table.figure(row, i) > 0;
        if (tells) chosen.push_back(i);
    }
    return chosen;
}

}  // namespace

std::string html_table(const Table& table) {
    const std::size_t rows = std::min(table.rows.size(), kMostRows);
    if (rows == 0) return {};
    const std::vector<std::size_t> fields = telling_fields(table, rows);
    const auto has_bar_before = [&](std::size_t field) {
        return table.costs(0) != nullptr && table.fields()[field].key == "calls";
    };
    double most_ns = 0;
    for (std::size_t row = 0; row < rows && table.costs(row) != nullptr; row++)
        most_ns = std::max(most_ns, table.costs(row)->cpu_cost_ns());
    HtmlTable html;
    for (const std::size_t i : fields) {
        if (has_bar_before(i))
            html.add_column("CPU COST", "Crossing and kernel time, against the dearest row's.",
                            false);
        html.add_column(table.fields()[i].heading, table.fields()[i].help,
                        is_text(table.fields()[i]));
    }
    for (std::size_t row = 0; row < rows; row++) {
        std::vector<HtmlCell> cells;
        for (const std::size_t i : fields) {
            if (has_bar_before(i)) cells.push_back(cost_bar(*table.costs(row), most_ns));
            cells.push_back(cell_of(table, row, i));
        }
        html.add_row(cells);
    }
    constexpr const char* kKey =
        R"(<p class="faint">CPU cost:<span class="key crossing"></span>crossing<span class="key kernel"></span>kernel</p>)";
    return (most_ns > 0 ? kKey : "") + html.render() +
           (rows < table.rows.size() ? html_paragraph(fmt::format("{} more are in the JSON report.",
                                                                  table.rows.size() - rows),
                                                      "faint")
                                     : "");
}

}  // namespace systoll
