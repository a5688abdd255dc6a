// Typed tables. A subject says once what its columns are, and text, JSON, HTML, metrics and the
// live view all render that.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/costs.h"

namespace systoll {

struct Table;
enum class Branch : std::uint8_t;

struct Number {
    double value;
    bool is_shaky = false;  // a rough estimate, which is marked ?
};

using Value =
    std::variant<std::monostate, Number, bool, std::string, TaskId, std::vector<NamedCount>,
                 std::vector<std::string>, std::shared_ptr<const Table>>;

// For people.
std::string text_of(const Value& value, Unit unit);

// A counter in `serve`, which adds the field up; or a gauge, which has its last value.
struct MetricSpec {
    const char* name = nullptr;
    const char* help = nullptr;  // the field's own, unless several fields share the name
    // A label that tells those apart.
    std::string_view label = {};
    std::string_view label_value = {};
    bool is_gauge = false;
};

// A column of a table.
struct Field {
    enum class Kind : std::uint8_t {
        kId,
        kName,
        kPath,  // keeps its end when it is cut
        kCode,  // has as much room as a path, and keeps its start
        kNote,  // words, after the figures
        kFigure,
    };

    std::string_view key = {};      // in JSON; without one it is left out there
    std::string_view heading = {};  // without one people do not see it
    std::string_view help = {};
    Kind kind = Kind::kFigure;
    Unit unit = Unit::kCount;
    int rank = 0;  // the highest go first when there is too little room; 0 always stays
    MetricSpec metric = {};
    std::string_view label = {};  // makes it a label, of that name, on its row's metrics
    bool is_routine = false;      // the short report leaves it out

    static Field figure(std::string_view key, std::string_view heading, std::string_view help,
                        Unit unit = Unit::kCount) {
        return {key, heading, help, Kind::kFigure, unit};
    }
    static Field name(std::string_view key, std::string_view heading, std::string_view help,
                      Kind kind = Kind::kName) {
        return {key, heading, help, kind};
    }
    static Field json(std::string_view key, Unit unit = Unit::kCount) {
        return {.key = key, .unit = unit};
    }
    // One of core/columns.h, under its own key.
    static Field of_column(std::string_view key);
    static Field pid();
    static Field command();

    [[nodiscard]] Field ranked(int new_rank) const { return with(&Field::rank, new_rank); }
    [[nodiscard]] Field keyed(std::string_view new_key) const { return with(&Field::key, new_key); }
    [[nodiscard]] Field shown_if(bool shown) const {
        return with(&Field::heading, shown ? heading : "");
    }
    [[nodiscard]] Field routine_if(bool is) const { return with(&Field::is_routine, is); }
    [[nodiscard]] Field served(MetricSpec spec) const { return with(&Field::metric, spec); }
    [[nodiscard]] Field labelling(std::string_view name) const { return with(&Field::label, name); }

private:
    template <typename T>
    [[nodiscard]] Field with(T Field::* member, std::type_identity_t<T> value) const {
        Field copy = *this;
        copy.*member = value;
        return copy;
    }
};

// In the text report. HTML is as --full.
enum class Shown : std::uint8_t {
    kNever,
    kInFull,
    kBriefly,  // in the short report too, with as many rows as there is room for
    kAlways,   // the user asked for it
};

constexpr Shown briefly_if(bool matters) {
    return matters ? Shown::kBriefly : Shown::kInFull;
}

struct Note {
    std::string text;
    Shown shown = Shown::kInFull;
};

// A part of the trace that the live view has selected.
struct Focus {
    std::optional<std::string> program = {};  // its key
    std::optional<Call> call = {};
    std::optional<std::uint64_t> object = {};  // the hash of its name
    std::optional<std::uint32_t> rule = {};
    std::optional<Branch> branch = {};
    bool is_live = false;  // the tables that only that view shows are wanted too
};

// Made by a Layout. It points into the Interval whose rows it has.
struct Table {
    struct Columns {
        std::vector<Field> fields;
        std::vector<std::function<Value(const void*)>> readers;
        std::function<const Costs&(const void*)> costs;  // if its rows have any
        std::function<Focus(const void*)> focus;         // what a row is about, if it says
        MetricSpec histogram = {};
        std::function<const Tally&(const void*)> times;  // of that
    };
    // How it appears to people.
    struct Look {
        std::string_view title = {};  // in HTML
        std::string_view group = {};  // in the live view; without one it is left out there
        Shown shown = Shown::kNever;
        std::string_view sorted_by = {};  // a heading
        std::string_view when_empty = "Nothing in this span.";
        std::size_t notable_rows = SIZE_MAX;  // the short report leaves off the rest
        std::string_view opens = {};          // the key of a nested table that Enter leads to
        // The key of a nested table of steps, which HTML draws: each one's state, time and text.
        std::string_view timeline = {};
    };

    std::shared_ptr<const Columns> columns;
    std::vector<const void*> rows;
    std::shared_ptr<const void> owned = {};
    bool is_record = false;  // its one row is an object in JSON, not a list of them
    // Where it stands in JSON, as "cache.files". A record at "" is at the top.
    std::optional<std::string> path = {};
    Look look = {};
    std::vector<Note> notes = {};
    // Those for the short report, where they are not simply the first.
    std::optional<std::vector<const void*>> brief_rows = {};

    [[nodiscard]] const std::vector<Field>& fields() const { return columns->fields; }
    [[nodiscard]] Value cell(std::size_t row, std::size_t field) const {
        return columns->readers[field](rows[row]);
    }
    [[nodiscard]] Figure figure(std::size_t row, std::size_t field) const;
    [[nodiscard]] std::string text(std::size_t row, std::size_t field) const {
        return text_of(cell(row, field), fields()[field].unit);
    }
    [[nodiscard]] const Costs* costs(std::size_t row) const {
        return columns->costs ? &columns->costs(rows[row]) : nullptr;
    }

    // The table in that row's field with that key.
    [[nodiscard]] Table nested(std::size_t row, std::string_view key) const;

    Table at(std::string json_path) && {
        path = std::move(json_path);
        return std::move(*this);
    }
    Table looking(Look new_look) && {
        look = new_look;
        return std::move(*this);
    }
};

template <typename T>
Value to_value(T value) {
    if constexpr (requires { value.has_value(); }) {
        return value ? to_value(*std::move(value)) : Value();
    } else if constexpr (std::is_arithmetic_v<T> && !std::is_same_v<T, bool>) {
        return Number{static_cast<double>(value)};
    } else if constexpr (std::is_convertible_v<T, std::string_view>) {
        return std::string(std::move(value));
    } else if constexpr (std::is_same_v<T, Table>) {
        return std::make_shared<const Table>(std::move(value));
    } else {
        return value;
    }
}

// For text in which empty means unknown.
inline Value unless_empty(const std::string& text) {
    return text.empty() ? Value() : text;
}

// The columns for rows of one type.
template <typename Row>
class Layout {
public:
    // `read` is a pointer to a member, or a function of a row.
    template <typename Read>
    Layout& add(const Field& field, Read&& read) {
        columns_->fields.push_back(field);
        columns_->readers.emplace_back([read = std::forward<Read>(read)](const void* row) {
            return to_value(std::invoke(read, *static_cast<const Row*>(row)));
        });
        return *this;
    }

    template <typename Read>
    Layout& with_costs(Read read) {
        columns_->costs = [read](const void* row) -> const Costs& {
            return std::invoke(read, *static_cast<const Row*>(row));
        };
        return *this;
    }

    template <typename Read>
    Layout& with_focus(Read read) {
        columns_->focus = [read](const void* row) { return read(*static_cast<const Row*>(row)); };
        return *this;
    }

    template <typename Read>
    Layout& with_histogram(MetricSpec metric, Read read) {
        columns_->histogram = metric;
        columns_->times = [read](const void* row) -> const Tally& {
            return read(*static_cast<const Row*>(row));
        };
        return *this;
    }

    // Of rows, or of pointers to them, that outlive the table.
    template <typename Rows>
    [[nodiscard]] Table over(const Rows& rows) const {
        Table table{columns_, {}};
        table.rows.reserve(std::size(rows));
        for (const auto& row : rows) {
            if constexpr (std::is_pointer_v<std::remove_cvref_t<decltype(row)>>) {
                table.rows.push_back(static_cast<const Row*>(row));
            } else {
                table.rows.push_back(static_cast<const Row*>(&row));
            }
        }
        return table;
    }

    [[nodiscard]] Table owning(std::vector<Row> rows) const {
        const auto kept = std::make_shared<const std::vector<Row>>(std::move(rows));
        Table table = over(*kept);
        table.owned = kept;
        return table;
    }

    [[nodiscard]] Table record(const Row& row) const { return {columns_, {&row}, {}, true}; }

private:
    std::shared_ptr<Table::Columns> columns_ = std::make_shared<Table::Columns>();
};

// P50, P99 and MAX of the row's Tally.
template <typename Row, typename Read>
void add_percentiles(Layout<Row>& layout, Read tally_of) {
    const auto at = [=](double fraction) {
        return [=](const Row& row) { return std::invoke(tally_of, row).percentile_ns(fraction); };
    };
    layout.add(Field::figure("p50_ns", "P50", "The median.", Unit::kTime).ranked(3), at(0.5))
        .add(Field::figure("p99_ns", "P99", "The time that 99 in 100 stay under.", Unit::kTime)
                 .ranked(2),
             at(0.99))
        .add(Field::figure("max_ns", "MAX", "The longest.", Unit::kTime).ranked(1), at(1));
}

// Something that is not in a report, and why.
struct Absence {
    std::string_view key;   // under "unavailable" in JSON
    std::string_view path;  // that is null in JSON, if any
    std::string_view what;  // as in "No page-cache figures"
    std::string reason;
    Shown shown = Shown::kInFull;
};

// All that one subject has to say.
struct Section {
    std::vector<Table> tables = {};
    std::vector<Note> notes = {};
    std::vector<Absence> absences = {};
    std::string summary = {};   // one line, above its tables in the live view
    bool has_evidence = false;  // for the first finding

    // Those of its notes, and the reasons for what is absent.
    [[nodiscard]] std::vector<Note> all_notes() const;
};

}  // namespace systoll
