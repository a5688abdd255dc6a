#include "core/table.h"

#include <fmt/core.h>

#include "base/text.h"
#include "base/units.h"
#include "core/columns.h"

namespace systoll {

std::string text_of(const Value& value, Unit unit) {
    if (const auto* number = std::get_if<Number>(&value))
        return format_figure(number->value, unit) + (number->is_shaky ? "?" : "");
    if (const auto* text = std::get_if<std::string>(&value)) return *text;
    if (const auto* id = std::get_if<TaskId>(&value)) return id->text();
    if (const auto* flag = std::get_if<bool>(&value)) return *flag ? "yes" : "no";
    return "-";
}

Field Field::of_column(std::string_view key) {
    const Column& source = column(key);
    return figure(source.key, source.heading, source.help, source.unit);
}

Field Field::pid() {
    return name("pid", "PID", "The process; \"exited\" stands for the dead ones of one name.",
                Kind::kId);
}

Field Field::command() {
    return name("comm", "COMMAND", "The name of the process.");
}

Figure Table::figure(std::size_t row, std::size_t field) const {
    const Value value = cell(row, field);
    const auto* number = std::get_if<Number>(&value);
    return number != nullptr ? Figure(number->value) : std::nullopt;
}

Table Table::nested(std::size_t row, std::string_view key) const {
    const Value value = cell(row, std::ranges::find(fields(), key, &Field::key) - fields().begin());
    Table inner = *std::get<std::shared_ptr<const Table>>(value);
    inner.owned = owned;
    return inner;
}

std::vector<Note> Section::all_notes() const {
    std::vector<Note> all = notes;
    for (const Absence& absence : absences) {
        if (!absence.reason.empty())
            all.push_back({fmt::format("No {}: {}.", absence.what, absence.reason), absence.shown});
    }
    return all;
}

}  // namespace systoll
