// The rows of each view, and where Enter leads from them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/columns.h"

namespace systoll {

enum class Tab : std::uint8_t { kProcesses, kSyscalls, kCache, kReclaim, kHypervisor, kFindings };
constexpr std::size_t kTabs = 6;

// A view, narrowed by whatever has been drilled into.
struct Place {
    Tab tab = Tab::kProcesses;
    std::size_t group = 0;
    std::optional<std::string> cgroup = std::nullopt;
    std::optional<TaskId> process = std::nullopt;
    std::optional<TaskId> thread = std::nullopt;
    std::optional<Call> call = std::nullopt;

    [[nodiscard]] bool needs_threads() const {
        return thread || (tab == Tab::kProcesses && group == 1);
    }
    [[nodiscard]] bool is_detail() const { return process && call; }
};

std::string_view tab_name(Tab tab);
// What `g` cycles through.
const std::vector<std::string_view>& groups_of(Tab tab);

struct Field {
    enum class Kind : std::uint8_t { kId, kName, kPath, kFigure };

    std::string_view heading;
    std::string_view help;
    Kind kind = Kind::kFigure;
    Unit unit = Unit::kCount;
    const Column* column =
        nullptr;   // reads a figure from the row's costs, if it is not in `figures`
    int rank = 0;  // the highest go first when the screen is narrow
};

struct Row {
    std::string key;                  // the same from frame to frame
    std::vector<std::string> labels;  // for the fields that are text, which come first
    const Costs* costs = nullptr;
    std::vector<Figure> figures = {};  // NOLINT(readability-redundant-member-init)
    std::optional<Place> inside = std::nullopt;
    std::string story = {};  // NOLINT(readability-redundant-member-init): shown below when selected
};

// Points into the Interval that it was made from.
struct Listing {
    std::vector<Field> fields;
    std::string_view sort;  // the heading that the rows are sorted by at first
    bool has_bar = false;
    std::vector<Row> rows;
    std::string note;  // a line above the rows
    std::string when_empty = "Nothing in this span.";
    std::vector<CgroupRow> cgroups;

    [[nodiscard]] Figure figure(const Row& row, std::size_t field) const {
        const Column* column = fields[field].column;
        return column != nullptr && row.costs != nullptr
                   ? column->read(*row.costs)
                   : row.figures.at(field - row.labels.size());
    }

    [[nodiscard]] std::string text(const Row& row, std::size_t field) const {
        const Column* column = fields[field].column;
        return column != nullptr && row.costs != nullptr
                   ? column->text(*row.costs)
                   : format_figure(figure(row, field), fields[field].unit);
    }
};

Listing list_rows(const Interval& interval, const Place& place);
// The process or thread that the place names, if the Interval has it.
const TaskRow* find_task(const Interval& interval, const Place& place);

// For the files that make listings.
Field field_of_column(std::string_view key, int rank = 0);
Field pid_field();
Field command_field();
std::string key_of(TaskId id);
Listing list_cache(const Interval& interval, const Place& place);
Listing list_reclaim(const Interval& interval, const Place& place);
Listing list_hypervisor(const Interval& interval, const Place& place);

}  // namespace systoll
