#include "render/text_columns.h"

#include <algorithm>

#include "base/text.h"
#include "render/text_table.h"

namespace systoll {
namespace {

using enum Field::Kind;

// The room that a name or a path keeps before figures are left out for it.
constexpr std::size_t kNameRoom = 24;
constexpr std::size_t kPathRoom = 40;
// With more, a table that is continued would have room for only one figure at a time.
constexpr std::size_t kRepeatedLabels = 3;

struct Printed {
    const Field* field;
    std::vector<std::string> cells;
    std::size_t width = 0;  // with the space before it

    [[nodiscard]] bool is_label() const { return field->kind < kNote && field->rank == 0; }
    [[nodiscard]] bool tells(std::size_t row) const {
        return !is_label() && !cells[row].empty() && cells[row] != "-" && cells[row] != "0";
    }
    [[nodiscard]] bool tells_anything() const {
        for (std::size_t row = 0; row < cells.size(); row++) {
            if (tells(row)) return true;
        }
        return false;
    }
};

using Chosen = std::vector<const Printed*>;

std::vector<Printed> print_cells(const Table& table, std::size_t rows, bool all_columns) {
    std::vector<Printed> columns;
    for (std::size_t i = 0; i < table.fields().size(); i++) {
        const Field& field = table.fields()[i];
        if (field.heading.empty() || (field.is_routine && !all_columns)) continue;
        Printed& column = columns.emplace_back(Printed{&field, {}});
        std::size_t widest = std::max(field.heading.size(), TextTable::kNumberWidth);
        for (std::size_t row = 0; row < rows; row++)
            widest = std::max(
                widest, display_width(printable(column.cells.emplace_back(table.text(row, i)))));
        column.width =
            1 + (field.kind == kNote
                     ? TextTable::kNarrowestNote
                     : std::min(widest, field.kind == kPath || field.kind == kCode ? kPathRoom
                                                                                   : kNameRoom));
    }
    return columns;
}

// Takes from `waiting`, which is in the order of rank, for as long as there is room.
Chosen take_what_fits(Chosen chosen, Chosen& waiting, std::size_t width) {
    std::size_t used = 0;
    for (const Printed* column : chosen) used += column->width;
    auto next = waiting.begin();
    for (; next != waiting.end(); ++next) {
        used += (*next)->width;
        if (used > width + 1 && next != waiting.begin() && (*next)->field->rank > 0) break;
        chosen.push_back(*next);
    }
    waiting.erase(waiting.begin(), next);
    std::ranges::sort(chosen, {}, [](const Printed* column) {
        return std::pair(column->field->kind == kNote, column);
    });
    return chosen;
}

TextTable::Kind text_kind(Field::Kind kind) {
    if (kind == kName || kind == kCode) return TextTable::Kind::kName;
    if (kind == kPath) return TextTable::Kind::kPath;
    return kind == kNote ? TextTable::Kind::kNote : TextTable::Kind::kNumber;
}

std::string render(const Chosen& columns, std::size_t rows, std::size_t width, bool only_telling) {
    TextTable table;
    for (const Printed* column : columns)
        table.add_column(std::string(column->field->heading), text_kind(column->field->kind));
    for (std::size_t row = 0; row < rows; row++) {
        if (only_telling && std::ranges::none_of(
                                columns, [&](const Printed* column) { return column->tells(row); }))
            continue;
        std::vector<std::string> cells;
        for (const Printed* column : columns) cells.push_back(column->cells[row]);
        table.add_row(cells);
    }
    return table.render(width);
}

}  // namespace

std::vector<std::string> lay_out(const Table& table, std::size_t rows, std::size_t width,
                                 bool all_columns) {
    const std::vector<Printed> columns = print_cells(table, rows, all_columns);
    Chosen labels;
    Chosen waiting;
    for (const Printed& column : columns) {
        if (column.is_label()) {
            labels.push_back(&column);
        } else if (column.field->rank == 0 || column.tells_anything()) {
            waiting.push_back(&column);
        }
    }
    std::ranges::sort(waiting, {},
                      [](const Printed* column) { return std::pair(column->field->rank, column); });
    std::vector<std::string> parts;
    do {
        parts.push_back(
            render(take_what_fits(labels, waiting, width), rows, width, !parts.empty()));
        labels.resize(std::min(labels.size(), kRepeatedLabels));
    } while (all_columns && !waiting.empty());
    return parts;
}

}  // namespace systoll
