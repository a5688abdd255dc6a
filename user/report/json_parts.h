// What the JSON reports share.
#pragma once

#include <cmath>
#include <string>

#include "base/json_writer.h"
#include "model/interval.h"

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

inline Figure whole(Figure figure) {
    return figure ? Figure(std::round(*figure)) : std::nullopt;
}

// The keys of `stat`, into the object that is open.
void write_interval(JsonWriter& json, const Interval& interval);

}  // namespace systoll
