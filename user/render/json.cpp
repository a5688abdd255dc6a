#include "render/json.h"

#include <algorithm>

#include "base/text.h"
#include "core/overview.h"

namespace systoll {
namespace {

void write_value(JsonWriter& json, const Value& value, Unit unit, std::uint64_t page_bytes) {
    if (const auto* number = std::get_if<Number>(&value)) {
        json.value(unit == Unit::kCachedBytes && number->value > 0
                       ? number->value / real(page_bytes)
                       : number->value);
    } else if (const auto* text = std::get_if<std::string>(&value)) {
        json.value(*text);
    } else if (const auto* flag = std::get_if<bool>(&value)) {
        json.value(*flag);
    } else if (const auto* id = std::get_if<TaskId>(&value)) {
        json.value(id->shown());
    } else if (const auto* counts = std::get_if<std::vector<NamedCount>>(&value)) {
        json.object([&] {
            for (const auto& [name, count] : *counts) json.field(name, count);
        });
    } else if (const auto* texts = std::get_if<std::vector<std::string>>(&value)) {
        json.array([&] {
            for (const std::string& each : *texts) json.value(each);
        });
    } else if (const auto* table = std::get_if<std::shared_ptr<const Table>>(&value)) {
        write_table(json, **table, page_bytes);
    } else {
        json.null();
    }
}

void write_row(JsonWriter& json, const Table& table, std::size_t row, std::uint64_t page_bytes) {
    const std::vector<Field>& fields = table.fields();
    for (std::size_t i = 0; i < fields.size(); i++) {
        if (!fields[i].key.empty())
            write_value(json.plain_key(fields[i].key), table.cell(row, i), fields[i].unit,
                        page_bytes);
    }
}

// The tables, arranged by their paths. A node with nothing in it is null.
struct Node {
    std::string key;
    const Table* list = nullptr;
    std::vector<const Table*> records = {};
    std::vector<Node> children = {};

    Node& at(std::string_view path) {
        Node* node = this;
        for (const std::string& part : split(path, ".")) {
            const auto found = std::ranges::find(node->children, part, &Node::key);
            node =
                found != node->children.end() ? &*found : &node->children.emplace_back(Node{part});
        }
        return *node;
    }

    void write_members(JsonWriter& json, std::uint64_t page_bytes) const {
        for (const Table* record : records) write_row(json, *record, 0, page_bytes);
        for (const Node& child : children) {
            json.key(child.key);
            if (child.list != nullptr) {
                write_table(json, *child.list, page_bytes);
            } else if (child.records.empty() && child.children.empty()) {
                json.null();
            } else {
                json.object([&] { child.write_members(json, page_bytes); });
            }
        }
    }
};

}  // namespace

void write_table(JsonWriter& json, const Table& table, std::uint64_t page_bytes) {
    const auto write_rows = [&] {
        for (std::size_t row = 0; row < table.rows.size(); row++)
            json.object([&] { write_row(json, table, row, page_bytes); });
    };
    if (table.is_record) return write_rows();
    json.array(write_rows);
}

void write_fields(JsonWriter& json, const Table& record) {
    write_row(json, record, 0, 0);
}

void write_interval(JsonWriter& json, const Interval& interval) {
    std::vector<Section> sections = publish(interval);
    // The trace's own figures and its findings come first.
    std::rotate(sections.begin(), sections.end() - 1, sections.end());
    Node root;
    for (const Section& section : sections) {
        for (const Table& table : section.tables) {
            if (table.path && table.is_record) root.at(*table.path).records.push_back(&table);
            if (table.path && !table.is_record) root.at(*table.path).list = &table;
        }
        for (const Absence& absence : section.absences) root.at(absence.path);
    }
    root.write_members(json, interval.total.page_bytes);
    json.key("unavailable").object([&] {
        for (const Section& section : sections) {
            for (const Absence& absence : section.absences) {
                if (!absence.reason.empty()) json.field(absence.key, absence.reason);
            }
        }
    });
}

std::string interval_json(const Interval& interval) {
    return document([&](JsonWriter& json) { write_interval(json, interval); });
}

}  // namespace systoll
