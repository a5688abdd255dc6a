// The one table of figures that every output draws on.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "model/interval.h"

namespace systoll {

// An error is a percentage, shown from 100% up as the factor by which the truth may be higher.
enum class Unit : std::uint8_t { kCount, kRate, kBytes, kTime, kPercent, kError };

struct Column {
    std::string_view key;  // in JSON
    std::string_view heading;
    std::string_view help;
    Unit unit;
    bool tasks_only;  // applies to processes and threads, not to syscalls
    Figure (*read)(const Costs&);

    // As `read`, except that data in the page cache is in pages where the key says so.
    [[nodiscard]] Figure read_as_keyed(const Costs& costs) const;
    // For people. A time that rests on too few calls ends in "?".
    [[nodiscard]] std::string text(const Costs& costs) const;
};

std::span<const Column> columns();
const Column& column(std::string_view key);

// "-" for an absent figure.
std::string format_figure(Figure figure, Unit unit);

struct SortKey {
    std::string_view name;
    const Column* column;  // none to sort by name
};

// Throws a usage Error that lists the keys.
const SortKey& find_sort_key(std::string_view name);
std::string sort_key_names();

}  // namespace systoll
