#include <fmt/core.h>

#include <algorithm>

#include "core/cost_tables.h"
#include "render/html_parts.h"

namespace systoll {
namespace {

constexpr std::size_t kMostRows = 500;
constexpr std::size_t kBriefHtmlRows = 8;

// In pixels, and on the generous side.
constexpr std::size_t kTableRoom = 1150;
constexpr std::size_t kTextRoom = 150;
constexpr std::size_t kBarRoom = 135;
constexpr std::size_t kLetterRoom = 10;
constexpr std::size_t kCellPadding = 14;
constexpr std::size_t kFigureLetters = 6;

using FieldList = std::vector<std::size_t>;

std::string bar_part(std::string_view state, double width_pct) {
    return fmt::format(R"(<i class="{}" style="width:{:.1f}%"></i>)", state, width_pct);
}

std::string key_html(std::string_view state, std::string_view text) {
    return fmt::format(R"(<span class="key {}"></span>{})", state, escape_html(text));
}

// Its length is the row's CPU cost, against the dearest row's.
HtmlCell cost_bar(const Costs& costs, double most_ns) {
    const auto width = [&](double ns) { return most_ns > 0 ? 100 * ns / most_ns : 0; };
    return {R"(<span class="bar">)" + bar_part("crossing", width(costs.sum(SUM_CROSSING_NS))) +
                bar_part("kernel", width(costs.kernel_ns().value_or(0))) + "</span>",
            costs.cpu_cost_ns()};
}

// Its length is the row's time that was not idle, against the longest.
HtmlCell account_bar(const Costs& costs, double most_ns) {
    const AccountSums account = costs.account.value_or(AccountSums{});
    const double cpu_ns = costs.cpu_ns.value_or(0);
    const double calls_ns = std::min(cpu_ns, costs.cpu_cost_ns());
    const double crossing_ns = std::min(calls_ns, costs.sum(SUM_CROSSING_NS));
    const double kernel_ns = std::min(cpu_ns, calls_ns + costs.other_kernel_ns().value_or(0));
    std::string bar;
    for (const auto& [state, ns] : {std::pair("user", cpu_ns - kernel_ns),
                                    {"kernel", kernel_ns - crossing_ns},
                                    {"crossing", crossing_ns},
                                    {"held", account.held_up_ns},
                                    {"unknown", account.unknown_ns}})
        bar += bar_part(state, 100 * ns / std::max(1.0, most_ns));
    return {R"(<span class="bar">)" + bar + "</span>", costs.active_ns()};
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

bool is_of_tasks(const Table& table) {
    return std::ranges::count(table.fields(), kActiveHeading, &Field::heading) > 0;
}

// Each has the names, and as many of the other columns as fit, the most important first.
std::vector<FieldList> split_to_fit(const Table& table, FieldList fields) {
    const auto room_of = [&](std::size_t i) {
        const Field& field = table.fields()[i];
        if (field.kind == Field::Kind::kNote || field.kind == Field::Kind::kPath ||
            field.kind == Field::Kind::kCode)
            return 2 * kTextRoom;
        return is_text(field)
                   ? kTextRoom
                   : kCellPadding + kLetterRoom * std::max(kFigureLetters, field.heading.size());
    };
    std::ranges::sort(fields, {},
                      [&](std::size_t i) { return std::pair(table.fields()[i].rank, i); });
    FieldList names;
    std::size_t names_room = table.costs(0) != nullptr ? kBarRoom : 0;
    for (const std::size_t i : fields) {
        if (table.fields()[i].kind >= Field::Kind::kNote || table.fields()[i].rank > 0) continue;
        names.push_back(i);
        names_room += std::min(room_of(i), kTextRoom);
    }
    std::vector<FieldList> parts{names};
    std::size_t used = names_room;
    for (const std::size_t i : fields) {
        if (std::ranges::count(names, i) > 0) continue;
        if (used + room_of(i) > kTableRoom && parts.back() != names) {
            parts.push_back(names);
            used = names_room;
        }
        parts.back().push_back(i);
        used += room_of(i);
    }
    for (FieldList& part : parts) std::ranges::sort(part);
    return parts;
}

// The bar comes last.
std::string table_part(const Table& table, std::size_t rows, const FieldList& fields,
                       bool has_bar) {
    const bool of_tasks = is_of_tasks(table);
    HtmlTable html;
    for (const std::size_t i : fields)
        html.add_column(table.fields()[i].heading, table.fields()[i].help,
                        is_text(table.fields()[i]));
    if (has_bar)
        html.add_column(of_tasks ? "ACCOUNT" : "CPU COST",
                        "Against the longest row's. Idle time is left out.", false);
    double most_ns = 0;
    for (std::size_t row = 0; row < rows && has_bar; row++) {
        const Costs& costs = *table.costs(row);
        most_ns = std::max(
            most_ns, of_tasks ? costs.active_ns() + costs.account.value_or(AccountSums{}).unknown_ns
                              : costs.cpu_cost_ns());
    }
    for (std::size_t row = 0; row < rows; row++) {
        std::vector<HtmlCell> cells;
        for (const std::size_t i : fields) cells.push_back(cell_of(table, row, i));
        if (has_bar)
            cells.push_back((of_tasks ? account_bar : cost_bar)(*table.costs(row), most_ns));
        html.add_row(cells);
    }
    if (!has_bar) return html.render();
    std::string keys = key_html("kernel", "kernel") + key_html("crossing", "crossing");
    if (of_tasks)
        keys = key_html("user", "own code") + keys + key_html("held", "held up") +
               key_html("unknown", "unknown wait");
    return html.render() + R"(<p class="faint">Bars:)" + keys + "</p>";
}

}  // namespace

std::string html_table(const Table& table) {
    const std::size_t rows = std::min(table.rows.size(), kMostRows);
    if (rows == 0) return {};
    std::string html;
    for (const FieldList& fields : split_to_fit(table, telling_fields(table, rows)))
        html += table_part(table, rows, fields, html.empty() && table.costs(0) != nullptr);
    if (rows == table.rows.size()) return html;
    return html +
           html_paragraph(fmt::format("{} more are in the JSON report.", table.rows.size() - rows),
                          "faint");
}

std::string html_brief_table(const Table& table) {
    const std::size_t rows = std::min(table.rows.size(), kBriefHtmlRows);
    if (rows == 0) return {};
    FieldList fields = telling_fields(table, rows);
    std::erase_if(fields, [&](std::size_t i) {
        const Field& field = table.fields()[i];
        return field.is_routine || (field.rank > 1 && !is_text(field));
    });
    return table_part(table, rows, split_to_fit(table, fields).front(), table.costs(0) != nullptr);
}

std::string html_timelines(const Table& table) {
    enum StepField : std::uint8_t { kState, kTime, kText };
    std::string html;
    double longest_ns = 1;
    for (std::size_t row = 0; row < std::min(table.rows.size(), kBriefHtmlRows); row++) {
        std::string title;
        for (const std::size_t i : telling_fields(table, 1)) {
            if (table.fields()[i].kind != Field::Kind::kNote)
                title += (title.empty() ? "" : ", ") + table.text(row, i);
            if (table.fields()[i].heading == table.look.sorted_by)
                longest_ns = std::max(longest_ns, table.figure(row, i).value_or(0));
        }
        const Table steps = table.nested(row, table.look.timeline);
        std::string bar;
        std::string keys;
        for (std::size_t step = 0; step < steps.rows.size(); step++) {
            const std::string state = escape_html(steps.text(step, kState));
            bar += bar_part(state, 100 * steps.figure(step, kTime).value_or(0) / longest_ns);
            keys += "<span>" +
                    key_html(state, steps.text(step, kTime) + ' ' + steps.text(step, kText)) +
                    "</span>";
        }
        html += fmt::format(
            R"(<div class="steps"><p><b>{}</b></p><span class="bar">{}</span><p>{}</p></div>)",
            escape_html(title), bar, keys);
    }
    return html;
}

}  // namespace systoll
