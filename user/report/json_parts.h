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

inline void write_percentiles(JsonWriter& json, const Tally& tally) {
    json.field("p50_ns", tally.percentile_ns(0.5));
    json.field("p99_ns", tally.percentile_ns(0.99));
    json.field("max_ns", tally.percentile_ns(1));
}

template <typename T, typename Write>
void write_subject(JsonWriter& json, std::string_view key, const Subject<T>& subject,
                   const Write& write) {
    if (subject) {
        json.key(key).object([&] { write(*subject.data); });
    } else {
        json.key(key).null();
    }
}

void write_counters(JsonWriter& json, const PerfCounts& counters);
// The keys of `stat`, into the object that is open.
void write_interval(JsonWriter& json, const Interval& interval);

}  // namespace systoll
