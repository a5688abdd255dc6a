// Reports for programs: one object on one line. docs/json.md describes the keys.
#pragma once

#include <string>

#include "base/json_writer.h"
#include "core/interval.h"
#include "core/table.h"

namespace systoll {

constexpr int kSchema = 1;

template <typename Body>
std::string document(const Body& body) {
    JsonWriter json;
    json.object([&] {
        json.field("schema", kSchema);
        body(json);
    });
    return json.finish();
}

// A list of objects, or one object for a record.
void write_table(JsonWriter& json, const Table& table, std::uint64_t page_bytes);
// Those of a record, into the object that is open.
void write_fields(JsonWriter& json, const Table& record);
// The keys of `stat`, into the object that is open.
void write_interval(JsonWriter& json, const Interval& interval);
std::string interval_json(const Interval& interval);

}  // namespace systoll
