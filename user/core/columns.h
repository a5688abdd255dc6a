// The figures of a program, process, thread or syscall. Every output draws on this one list.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "core/costs.h"

namespace systoll {

struct Column {
    std::string_view key;  // in JSON
    std::string_view heading;
    std::string_view help;
    Unit unit;
    bool tasks_only;  // applies to processes and threads, not to syscalls
    Figure (*read)(const Costs&);
    // The names of its counters in `serve`: for each program and syscall, or for each program.
    const char* call_metric = nullptr;
    const char* task_metric = nullptr;

    [[nodiscard]] bool is_shaky(const Costs& costs) const;
    // For people. A time that rests on too few calls ends in "?".
    [[nodiscard]] std::string text(const Costs& costs) const;
};

std::span<const Column> columns();
const Column& column(std::string_view key);

struct SortKey {
    std::string_view name;
    const Column* column;  // none to sort by name
};

// Throws a usage Error that lists the keys.
const SortKey& find_sort_key(std::string_view name);
std::string sort_key_names();

}  // namespace systoll
