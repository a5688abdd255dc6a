#include <fmt/core.h>

#include <algorithm>
#include <array>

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

HtmlCell account_bar(const Costs& costs) {
    const AccountSums account = costs.account.value_or(AccountSums{});
    const std::array<std::pair<const char*, double>, 4> parts{{{"s2", costs.cpu_ns.value_or(0)},
                                                               {"s1", account.held_up_ns},
                                                               {"s3", account.unknown_ns},
                                                               {"wait", account.idle_ns}}};
    double all_ns = 1;
    for (const auto& [style, ns] : parts) all_ns += ns;
    std::string bar;
    for (const auto& [style, ns] : parts)
        bar += fmt::format(R"(<i class="{}" style="width:{:.1f}%"></i>)", style, 100 * ns / all_ns);
    return {R"(<span class="bar">)" + bar + "</span>", account.held_up_ns / all_ns};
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
    const auto has_account_before = [&](std::size_t field) {
        return table.fields()[field].key == "held_up_ns";
    };
    double most_ns = 0;
    for (std::size_t row = 0; row < rows && table.costs(row) != nullptr; row++)
        most_ns = std::max(most_ns, table.costs(row)->cpu_cost_ns());
    HtmlTable html;
    for (const std::size_t i : fields) {
        if (has_bar_before(i))
            html.add_column("CPU COST", "Crossing and kernel time, against the dearest row's.",
                            false);
        if (has_account_before(i))
            html.add_column("ACCOUNT", "Its threads' time: on a CPU, held up, unknown and idle.",
                            false);
        html.add_column(table.fields()[i].heading, table.fields()[i].help,
                        is_text(table.fields()[i]));
    }
    for (std::size_t row = 0; row < rows; row++) {
        std::vector<HtmlCell> cells;
        for (const std::size_t i : fields) {
            if (has_bar_before(i)) cells.push_back(cost_bar(*table.costs(row), most_ns));
            if (has_account_before(i)) cells.push_back(account_bar(*table.costs(row)));
            cells.push_back(cell_of(table, row, i));
        }
        html.add_row(cells);
    }
    constexpr const char* kKey =
        R"(<p class="faint">CPU cost:<span class="key crossing"></span>crossing<span class="key kernel"></span>kernel</p>)";
    constexpr const char* kAccountKey =
        R"(<p class="faint">Account:<span class="key s2"></span>on a CPU<span class="key s1"></span>held up<span class="key s3"></span>unknown<span class="key wait"></span>idle</p>)";
    return std::string(most_ns > 0 ? kKey : "") +
           (std::ranges::any_of(fields, has_account_before) ? kAccountKey : "") + html.render() +
           (rows < table.rows.size() ? html_paragraph(fmt::format("{} more are in the JSON report.",
                                                                  table.rows.size() - rows),
                                                      "faint")
                                     : "");
}

}  // namespace systoll
