#include "subjects/objects/tables.h"

#include <fmt/core.h>

#include <algorithm>

#include "account/account.h"
#include "base/error.h"
#include "base/units.h"

namespace systoll {
namespace {

using enum Field::Kind;
using Rows = std::vector<const ObjectRow*>;

// For the short report: of the time in all syscalls.
constexpr double kNotableShare = 0.01;
constexpr std::uint64_t kNotableLookups = 100;
// Each interval gives series to this many rows, so that passing ones do not use them all up.
constexpr std::size_t kServedRows = 20;

template <typename Row>
void add_figures(Layout<Row>& layout, const Interval& interval, bool with_bytes) {
    const auto add = [&](const Field& field, auto read) {
        layout.add(field, [read](const Row& row) { return std::invoke(read, row.total); });
    };
    const auto sum = [](use_sum which) {
        return [which](const UseTotal& total) { return total.sums.at(which); };
    };
    const auto whole_ns = [](double (UseTotal::*read)() const) {
        return [read](const UseTotal& total) { return std::round((total.*read)()); };
    };
    add(Field::of_column("calls"), sum(USE_COUNT));
    add(Field::figure("", "TIME", "Cost and wait together.", Unit::kTime)
            .ranked(7)
            .routine_if(true),
        &UseTotal::time_ns);
    add(Field::of_column("cpu_cost_ns"), whole_ns(&UseTotal::cost_ns));
    add(Field::of_column("kernel_ns").ranked(6), whole_ns(&UseTotal::kernel_ns));
    add(Field::of_column("wait_ns").ranked(1).routine_if(interval.total.counts_waits),
        &UseTotal::wait_ns);
    add(Field::of_column("errors").ranked(4).shown_if(with_bytes).routine_if(true),
        sum(USE_ERRORS));
    if (!with_bytes) return;
    add(Field::of_column("bytes").ranked(1), sum(USE_BYTES));
    add(Field::figure("bytes_per_call", "EACH", "Bytes in the average read or write.", Unit::kBytes)
            .ranked(2),
        [](const UseTotal& total) { return ratio(1, total.sums[USE_BYTES], total.moving_calls); });
    add(Field::of_column("read_hit_pct").ranked(3), [&all = interval.total](const UseTotal& total) {
        return column("added_pages").read(all) ? total.read_hit_pct(all.page_bytes) : std::nullopt;
    });
    add(Field::figure("read_bytes", "READ", "Bytes that came from it.", Unit::kBytes).ranked(5),
        &UseTotal::read_bytes);
    add(Field::figure("write_bytes", "WRITE", "Bytes that went to it.", Unit::kBytes).ranked(5),
        &UseTotal::written_bytes);
}

Layout<ObjectRow> with_program() {
    Layout<ObjectRow> layout;
    return layout
        .with_focus([](const ObjectRow& row) {
            return Focus{row.program->key(), {}, name_hash_of(row.object)};
        })
        .add(Field::name("program", "PROGRAM", "The program that made the calls."),
             [](const ObjectRow& row) { return row.program->name; })
        .add(Field::json("comm"), [](const ObjectRow& row) { return row.program->sum->comm; })
        .add(Field::json("pid"), [](const ObjectRow& row) { return row.busiest.shown(); });
}

// For how long each object held each program up.
class HeldTimes {
public:
    explicit HeldTimes(const Interval& interval) {
        for (const ProgramRow& program : interval.programs) {
            for (const Leaf& leaf : program.account->leaves()) {
                if (leaf.branch == Branch::kHeldUp && leaf.object)
                    ns_[{&program, name_hash_of(leaf.object)}] += leaf.ns;
            }
        }
    }

    double operator()(const ObjectRow& row) const {
        const auto found = ns_.find({row.program, name_hash_of(row.object)});
        return found != ns_.end() ? found->second : 0;
    }

private:
    std::map<std::pair<const ProgramRow*, std::uint64_t>, double> ns_;
};

Layout<ObjectRow> object_layout(const Interval& interval, const HeldTimes& held_ns) {
    Layout<CallUse> calls;
    calls.add(Field::name("name", "SYSCALL", "The call."),
              [](const CallUse& use) { return call_label(use.call); });
    add_figures(calls, interval, true);
    Layout<ObjectRow> layout = with_program();
    layout
        .add(Field::name("", "OBJECT",
                         "The file; or the address that sockets were connected to, or accepted at.",
                         kPath),
             &ObjectRow::label)
        .add(Field::json("kind"),
             [](const ObjectRow& row) { return row.object ? row.object->kind : "other"; })
        .add(Field::json("name"), &ObjectRow::name)
        .add(Field::json("side"),
             [](const ObjectRow& row) {
                 return row.object ? unless_empty(row.object->side) : Value();
             })
        .add(Field::json("partial"),
             [](const ObjectRow& row) { return row.object && row.object->partial; });
    add_figures(layout, interval, true);
    return layout.add(Field::of_column("held_up_ns").keyed("").ranked(1), held_ns)
        .add(Field::name("", "MOSTLY", "The syscall that took the most time on it.").ranked(2),
             [](const ObjectRow& row) { return call_label(row.calls[0].call); })
        .add(Field::json("syscalls"), [calls](const ObjectRow& row) {
            return calls.over(row.calls).looking({.sorted_by = "TIME"});
        });
}

Value errno_of(const ObjectRow& row) {
    return row.error != 0 ? Value(errno_name(static_cast<int>(row.error))) : Value();
}

Layout<ObjectRow> path_layout(const Interval& interval, std::string_view heading) {
    Layout<ObjectRow> layout = with_program();
    layout.add(Field::name("path", heading, "As the program gave it.", kPath), &ObjectRow::name)
        .add(Field::name("syscall", "SYSCALL", "The call that looked it up.").ranked(1),
             [](const ObjectRow& row) { return call_label(row.calls[0].call); })
        .add(Field::name("errno", "ERROR", "How the lookup failed, if it did.").ranked(1),
             errno_of);
    add_figures(layout, interval, false);
    return layout;
}

// The rows that get series, and one for all the rest.
std::vector<ObjectRow> served_rows(const std::vector<ObjectRow>& rows, std::uint64_t fewest_calls) {
    std::vector<ObjectRow> served(1);
    for (const ObjectRow& row : rows) {
        if (row.object && served.size() <= kServedRows && row.total.calls() >= fewest_calls) {
            served.push_back(row);
        } else {
            served[0].total += row.total;
        }
    }
    return served;
}

// `name` is the label of the object.
Layout<ObjectRow> served_layout(std::string_view name) {
    Layout<ObjectRow> layout;
    return layout
        .add(Field{}.labelling("comm"),
             [](const ObjectRow& row) { return row.object ? row.program->sum->comm : "other"; })
        .add(Field{}.labelling(name), [](const ObjectRow& row) -> std::string {
            if (!row.object) return "other";
            // Each pipe has a new number.
            return row.object->name.starts_with("pipe:[") ? "[pipe]" : row.label();
        });
}

std::vector<Table> metrics_of(const ObjectReport& report) {
    Layout<ObjectRow> objects = served_layout("object");
    const auto serve = [&](const char* name, const char* help, Unit unit, auto read) {
        objects.add(Field::figure("", "", help, unit).served({name}),
                    [read](const ObjectRow& row) { return read(row.total); });
    };
    serve("object_calls_total", "Calls on a file or socket.", Unit::kCount,
          [](const UseTotal& total) { return total.calls(); });
    serve("object_errors_total", "Calls on it that failed.", Unit::kCount,
          [](const UseTotal& total) { return total.sums[USE_ERRORS]; });
    serve("object_io_bytes_total", "Bytes read from it and written to it.", Unit::kBytes,
          [](const UseTotal& total) { return total.sums[USE_BYTES]; });
    serve("object_kernel_seconds_total", "CPU time of the work of calls on it.", Unit::kTime,
          [](const UseTotal& total) { return total.kernel_ns(); });
    serve("object_wait_seconds_total",
          "Time off the CPU in calls on it, or in polls for its replies.", Unit::kTime,
          [](const UseTotal& total) { return total.wait_ns(); });
    Layout<ObjectRow> paths = served_layout("path");
    paths
        .add(Field{}.labelling("errno"),
             [](const ObjectRow& row) { return row.error != 0 ? errno_of(row) : Value(""); })
        .add(Field::figure("", "", "Calls that looked a path up.").served({"path_lookups_total"}),
             [](const ObjectRow& row) { return row.total.calls(); });
    return {objects.owning(served_rows(report.objects, 0)),
            paths.owning(served_rows(report.paths, kNotableLookups / 10))};
}

std::vector<ObjectRow> rows_within(const std::vector<ObjectRow>& rows, const Focus& focus) {
    std::vector<ObjectRow> kept;
    for (const ObjectRow& row : rows) {
        if (focus.program && row.program->key() != *focus.program) continue;
        const auto* use = std::ranges::find(row.calls, focus.call, &CallUse::call);
        if (focus.call && use == row.calls.end()) continue;
        kept.push_back(row);
        if (!focus.call) continue;
        kept.back().total = use->total;
        kept.back().calls = {*use};
    }
    return kept;
}

std::vector<Note> notes_on(const std::vector<ObjectRow>& rows, std::uint64_t missing,
                           const char* what) {
    if (std::ranges::all_of(rows, [](const ObjectRow& row) { return row.object != nullptr; }))
        return {};
    std::string text = fmt::format("(other) has the calls whose {} has no row.", what);
    if (missing > 0)
        text += fmt::format(" There were too many, so a row may lack up to {} of each syscall.",
                            plural(missing, "call"));
    return {{text, Shown::kBriefly}};
}

template <typename Predicate>
std::size_t leading(const std::vector<ObjectRow>& rows, const Predicate& is_notable) {
    return std::ranges::find_if_not(rows, is_notable) - rows.begin();
}

std::vector<Table> tables_of(const Interval& interval, const ObjectReport& report) {
    const Costs& all = interval.total;
    const HeldTimes held_ns(interval);
    std::vector<const void*> notable;
    for (const ObjectRow& row : report.objects) {
        // An event loop's own descriptor says nothing of what the loop works on.
        if (row.object && row.name() != "[eventpoll]" &&
            row.total.cost_ns() + held_ns(row) >= kNotableShare * all.cpu_cost_ns())
            notable.push_back(&row);
    }
    const std::size_t paths = leading(report.paths, [&](const ObjectRow& row) {
        return row.object && row.total.calls() >= kNotableLookups &&
               row.total.cost_ns() >= kNotableShare / 10 * all.cpu_cost_ns();
    });
    Rows failed;
    for (const ObjectRow& row : report.paths) {
        if (row.error != 0) failed.push_back(&row);
    }
    std::vector<Table> tables{
        object_layout(interval, held_ns)
            .over(report.objects)
            .at("objects")
            .looking({"Calls by file and socket", "objects", briefly_if(!notable.empty()), "TIME",
                      "No call on a descriptor in this span.", SIZE_MAX, "syscalls"}),
        path_layout(interval, "PATH")
            .over(report.paths)
            .at("paths")
            .looking({"Paths looked up most", "paths", briefly_if(paths > 0), "CALLS",
                      "No path was looked up in this span.", paths}),
        path_layout(interval, "FAILED PATH")
            .over(failed)
            .looking({"Paths that failed most", "failed paths", Shown::kInFull, "CALLS",
                      "No lookup failed in this span."}),
    };
    tables[0].brief_rows = std::move(notable);
    tables[0].notes = notes_on(report.objects, report.objects_missing, "object");
    tables[1].notes = notes_on(report.paths, report.paths_missing, "path");
    return tables;
}

}  // namespace

Section object_section(const Interval& interval, const ObjectReport& report, const Focus& focus) {
    if (focus.program || focus.call) {
        const auto part = std::make_shared<const ObjectReport>(
            ObjectReport{rows_within(report.objects, focus), rows_within(report.paths, focus)});
        Section section{tables_of(interval, *part)};
        for (Table& table : section.tables) table.owned = part;
        // A syscall that takes only paths opens on those.
        if (part->objects.empty() && !part->paths.empty())
            section.tables.erase(section.tables.begin());
        return section;
    }
    Section section{tables_of(interval, report)};
    std::ranges::move(metrics_of(report), std::back_inserter(section.tables));
    section.tables.push_back(
        Layout<ObjectReport>()
            .add(Field::json("missing_object_calls"), &ObjectReport::objects_missing)
            .add(Field::json("missing_path_calls"), &ObjectReport::paths_missing)
            .add(Field::json("partial"), &ObjectReport::is_partial)
            .record(report)
            .at("object_limits"));
    if (report.is_partial)
        section.notes.push_back(
            {"Some objects are left out: they were counted for the program as a "
             "whole. Choose it with --comm in place of -p.",
             Shown::kBriefly});
    return section;
}

}  // namespace systoll
