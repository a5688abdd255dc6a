// How the types that every subject uses are recorded. See schema.h.
#pragma once

#include "core/maybe.h"
#include "core/tally.h"
#include "core/task_id.h"

namespace systoll {

void describe(auto& io, ErrorBar& error) {
    io.field("chance_squared", error.chance_squared);
    io.field("bias", error.bias);
    io.field("doubted", error.doubted);
}

void describe(auto& io, Tally& tally) {
    io.field("sums", tally.sums);
    io.field("max_ns", tally.max_ns);
    io.field("cells", tally.cells);
    io.field("estimated", tally.estimated);
    if (!tally.estimated) return;
    io.field("cut_off", tally.cut_off);
    io.field("unseen", tally.unseen);
    io.field("error", tally.error);
}

void describe(auto& io, TaskId& id) {
    io.field("id", id.id);
    io.field("start_ns", id.start_ns);
}

void describe(auto& /*io*/, InRows& /*nothing*/) {}

template <typename T>
void describe(auto& io, Maybe<T>& maybe) {
    io.field("data", maybe.data);
    io.field("unavailable", maybe.unavailable);
}

}  // namespace systoll
