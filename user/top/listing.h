// The rows of each view, and where Enter leads from them.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/subject.h"

namespace systoll {

struct Tab {
    std::string_view name;
    char key = 0;  // that shows it for the selected row
};

// As many as fit in 80 columns. A subject that names none of them is a topic of the Kernel view.
constexpr std::array kTabs{Tab{"Programs"},  Tab{"Syscalls"},   Tab{"Requests", 'R'},
                           Tab{"Code", 'p'}, Tab{"Waits", 'w'}, Tab{"Objects", 'o'},
                           Tab{"Kernel"},    Tab{"Findings"}};
constexpr std::size_t kProgramsTab = 0;
constexpr std::size_t kSyscallsTab = 1;
constexpr std::size_t kCodeTab = 3;
constexpr std::size_t kKernelTab = 6;
constexpr std::size_t kFindingsTab = 7;

// What `g` cycles through in the first tab, and inside a program. In a subject's, it is its tables.
enum Grouping : std::uint8_t { kByProgram, kByProcess, kByThread, kByCgroup, kGroupings };
enum ProgramPage : std::uint8_t { kItsAccount, kItsSyscalls, kItsProcesses, kProgramPages };

// A view, narrowed by whatever has been drilled into.
struct Place {
    std::size_t tab = kProgramsTab;
    std::size_t group = 0;
    std::optional<std::string> cgroup = {};
    std::optional<std::string> program = {};  // its key
    std::optional<Focus> part = {};           // of its account
    std::optional<TaskId> process = {};
    std::optional<TaskId> thread = {};
    std::optional<Call> call = {};
    // In a subject's view: the part of the trace that it shows, and the key of an opened row.
    std::optional<Focus> focus = {};
    std::optional<std::string> opened = {};
    std::string_view topic = {};  // in the Kernel view

    [[nodiscard]] bool needs_threads() const {
        return thread || (tab == kProgramsTab && !program && group % kGroupings == kByThread);
    }
    [[nodiscard]] bool is_program() const { return program && !part && !process && !call; }
    [[nodiscard]] bool is_detail() const { return (program || process) && call; }
};

struct Row {
    std::size_t index;                // in the table
    std::string key;                  // the same from frame to frame
    std::vector<std::string> labels;  // for the fields that are text, which come first
    const Costs* costs = nullptr;
    std::optional<Place> inside = {};
    double trouble_ns = 0;  // what its findings cost
};

// A table as the view shows it. It points into the Interval that it was made from.
struct Listing {
    Listing() = default;
    // Enter on a row that names a process leads to its syscalls.
    Listing(Table source, const Place& place);

    std::vector<Field> fields;
    std::vector<Row> rows;
    std::string_view sort;  // the heading that the rows are sorted by at first
    std::string_view group;
    bool has_bar = false;
    std::string note;  // a line above the rows
    std::string when_empty;

    [[nodiscard]] Figure figure(const Row& row, std::size_t field) const {
        return table_.figure(row.index, places_[field]);
    }
    [[nodiscard]] std::string text(const Row& row, std::size_t field) const {
        return table_.text(row.index, places_[field]);
    }
    // Shown below the rows, for the selected one.
    [[nodiscard]] std::string story(const Row& row) const {
        return story_ ? table_.text(row.index, *story_) : "";
    }

    [[nodiscard]] std::optional<Focus> focus(const Row& row) const {
        if (!table_.columns->focus) return outer_focus_;
        return table_.columns->focus(table_.rows[row.index]);
    }

    // The table inside the row with that key; an empty listing if the row has gone.
    [[nodiscard]] Listing open(const std::string& key) const;

private:
    Table table_;
    std::vector<std::size_t> places_;  // of the fields, in the table
    std::optional<std::size_t> story_;
    std::optional<Focus> outer_focus_;  // of the row that was opened
};

Listing list_rows(const Interval& interval, const Place& place);
// The program and syscall that a place is about.
Focus focus_on(const Interval& interval, const Place& place);
// Where the figures behind a finding are.
Place evidence_for(const Finding& finding);

}  // namespace systoll
