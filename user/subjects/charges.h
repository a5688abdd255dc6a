// Events counted by process and by the syscall that they happened in.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "core/interval.h"
#include "core/table.h"

namespace systoll {

// How often one process caused one thing in one place.
struct Charge : NamedCount {
    TaskId id;
    std::string comm;
    std::string place;  // a syscall, or what stands for none
};

// Both lists have the most frequent first.
struct Charges {
    std::vector<NamedCount> totals;
    std::vector<Charge> rows;
};

template <typename Visit>
void for_each_row(const Sample& sample, row_kind kind, const Visit& visit) {
    for (const auto& [id, process] : sample.processes) {
        for (const auto& [key, tally] : process.rows) {
            if (kind_of(key) == kind) visit(id, process, key, tally);
        }
    }
}

template <typename Visit>
void for_each_row(const Sample& sample, const ProgramRow& program, row_kind kind,
                  const Visit& visit) {
    for (const ProcessRow* member : program.members) {
        for (const auto& [key, tally] : sample.processes.at(member->id).rows) {
            if (kind_of(key) == kind) visit(key, tally);
        }
    }
}

// The first columns of a table whose rows each have a `program`.
template <typename Row>
Layout<Row> by_program(std::string_view help) {
    Layout<Row> layout;
    return layout
        .add(Field::name("program", "PROGRAM", help),
             [](const Row& row) { return row.program->name; })
        .add(Field::json("comm").labelling("comm"),
             [](const Row& row) { return row.program->sum->comm; })
        .add(Field::json("pid"), [](const Row& row) { return row.program->sum->id.shown(); });
}

// Whether the row's call is a syscall, or none.
inline bool is_placed(RowKey key) {
    return call_of(key) < CALL_COUNT || call_of(key) == CALL_NONE;
}

std::string place_of(Call call, const char* outside_any_call);
// `name_of` names a row's detail.
Charges charges_of(const Sample& sample, row_kind kind, const char* outside_any_call,
                   const std::function<std::string(std::uint32_t)>& name_of);

// The rows, with `name` for what happened.
Table charges_table(const Charges& charges, const Field& name);
// With a `metric`, it is served with the name as its "event" label.
Table totals_table(const Charges& charges, const MetricSpec& metric = {});

}  // namespace systoll
