#include "top/listing.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "core/cost_tables.h"
#include "core/overview.h"
#include "core/subject.h"
#include "top/account_listing.h"

namespace systoll {
namespace {

using enum Field::Kind;

std::string key_of(TaskId id) {
    return fmt::format("{}@{}/", id.id, id.start_ns);
}

Place within(Place place, const ProgramRow& program, ProgramPage page = kItsAccount) {
    place.program = program.key();
    place.group = page;
    return place;
}

const ProgramRow* find_program(const Interval& interval, const Place& place) {
    const auto found = std::ranges::find(interval.programs, place.program, &ProgramRow::key);
    return found != interval.programs.end() ? &*found : nullptr;
}

const TaskRow* find_task(const Interval& interval, const Place& place) {
    if (!place.process) {
        const ProgramRow* program = find_program(interval, place);
        return program != nullptr ? program->sum : nullptr;
    }
    const auto process = std::ranges::find(interval.processes, place.process, &TaskRow::id);
    if (process == interval.processes.end()) return nullptr;
    if (!place.thread) return &*process;
    const auto thread = std::ranges::find(process->threads, place.thread, &TaskRow::id);
    return thread != process->threads.end() ? &*thread : nullptr;
}

Listing list_programs(const Interval& interval, const Place& place) {
    std::vector<const ProgramRow*> programs;
    for (const ProgramRow& program : interval.programs) {
        if (!place.cgroup || program.sum->cgroup == *place.cgroup) programs.push_back(&program);
    }
    Listing listing(program_layout(interval).over(programs), place);
    for (Row& row : listing.rows) {
        const ProgramRow& program = *programs[row.index];
        row.inside = within(place, program);
        row.key = row.inside->program.value();
        row.trouble_ns = program.trouble_ns;
    }
    return listing;
}

Listing list_threads(const Interval& interval, const Place& place) {
    Listing listing(thread_layout(interval).over(threads_of(interval)), place);
    auto row = listing.rows.begin();
    for (const ProcessRow& process : interval.processes) {
        for (const TaskRow& thread : process.threads) {
            row->key = key_of(process.id) + key_of(thread.id);
            row->inside.value().process = process.id;
            row++->inside.value().thread = thread.id;
        }
    }
    return listing;
}

Listing list_cgroups(const Interval& interval, const Place& place) {
    const Table table = cgroup_layout(interval).owning(by_cgroup(interval));
    Listing listing(table, place);
    for (Row& row : listing.rows) {
        row.key = static_cast<const CgroupRow*>(table.rows[row.index])->path;
        row.inside.emplace(place).cgroup = row.key;
    }
    return listing;
}

Listing list_tasks(const Interval& interval, const Place& place) {
    constexpr std::array<std::string_view, kGroupings> kNames{"programs", "processes", "threads",
                                                              "cgroups"};
    const std::size_t grouping = place.group % kGroupings;
    Listing listing;
    if (grouping == kByProgram || place.cgroup) {
        listing = list_programs(interval, place);
    } else if (grouping == kByProcess) {
        listing = Listing(process_layout(interval).over(interval.processes), place);
    } else {
        listing = (grouping == kByThread ? list_threads : list_cgroups)(interval, place);
    }
    listing.group = kNames.at(grouping);
    return listing;
}

Listing list_syscalls(const Interval& interval, const Place& place,
                      const std::vector<SyscallRow>& calls) {
    Listing listing(syscall_layout(interval).over(calls), place);
    for (Row& row : listing.rows) row.inside.emplace(place).call = calls[row.index].call;
    return listing;
}

Listing list_program(const Interval& interval, const Place& place) {
    constexpr std::array<std::string_view, kProgramPages> kNames{"account", "syscalls",
                                                                 "processes"};
    const ProgramRow* program = find_program(interval, place);
    const std::size_t page = place.group % kProgramPages;
    Listing listing;
    if (program == nullptr) {
        listing.when_empty = "It did nothing in this span; c shows the totals.";
    } else if (page == kItsAccount) {
        listing = list_account(*program, place);
    } else if (page == kItsSyscalls) {
        listing = list_syscalls(interval, place, program->sum->syscalls);
    } else {
        listing = Listing(process_layout(interval).over(program->members), place);
    }
    if (!place.part) listing.group = kNames.at(page);
    return listing;
}

Listing list_callers(const Interval& interval, const Place& place) {
    std::vector<CallerCosts> callers;
    for (const ProgramRow& program : interval.programs) {
        const auto row = std::ranges::find(program.sum->syscalls, *place.call, &SyscallRow::call);
        if (row != program.sum->syscalls.end()) callers.push_back({&program, &row->costs});
    }
    Listing listing(caller_layout(interval).owning(callers), place);
    for (Row& row : listing.rows) {
        row.inside = within(place, *callers[row.index].program);
        row.key = row.inside->program.value();
    }
    return listing;
}

Listing list_findings(const Interval& interval, const Place& place) {
    Listing listing(findings_table(interval), place);
    for (Row& row : listing.rows) {
        const ProgramRow& program = interval.findings[row.index].program;
        row.key =
            program.key() + row.labels.back() + (program.kept_sum ? "" : key_of(program.sum->id));
        if (program.account) row.inside = within(place, program);
    }
    return listing;
}

std::size_t tab_of(std::string_view topic) {
    const auto* const own = std::ranges::find(kTabs, topic, &Tab::name);
    return own != kTabs.end() ? own - kTabs.begin() : kKernelTab;
}

Place place_of(std::string_view topic) {
    return {.tab = tab_of(topic), .focus = Focus{}, .topic = topic};
}

Listing list_topics(const Interval& interval, const Place& place) {
    struct Topic {
        std::string_view name;
        std::vector<std::string> filled = {};
    };
    std::vector<Topic> topics;
    for (const Subject* subject : subjects()) {
        const std::string_view name = subject->about.tab;
        if (name.empty() || tab_of(name) != kKernelTab) continue;
        auto topic = std::ranges::find(topics, name, &Topic::name);
        if (topic == topics.end()) topic = topics.insert(topic, {name});
        for (const Table& table : subject->publish(interval).tables) {
            if (!table.look.group.empty() && !table.rows.empty())
                topic->filled.emplace_back(table.look.group);
        }
    }
    Listing listing(
        Layout<Topic>()
            .add(Field::name("", "TOPIC", "A part of the kernel. Enter opens it."), &Topic::name)
            .add(Field::name("", "TABLES", "Those that have rows in this span.", kCode),
                 [](const Topic& topic) { return unless_empty(join(topic.filled, ", ")); })
            .owning(topics),
        place);
    for (Row& row : listing.rows) {
        row.key = row.labels[0];
        row.inside = place_of(topics[row.index].name);
    }
    return listing;
}

Listing list_subjects(const Interval& interval, const Place& place) {
    std::vector<std::pair<Table, std::string>> groups;
    std::vector<std::string> reasons;
    Focus focus = place.focus.value_or(Focus{});
    focus.is_live = true;
    for (const Subject* subject : subjects()) {
        if (subject->about.tab != (place.topic.empty() ? kTabs.at(place.tab).name : place.topic))
            continue;
        Section section = subject->publish_part(interval, focus);
        for (Table& table : section.tables) {
            if (!table.look.group.empty()) groups.emplace_back(std::move(table), section.summary);
        }
        section.notes.clear();
        for (const Note& note : section.all_notes()) {
            if (note.shown != Shown::kNever) reasons.push_back(note.text);
        }
    }
    Listing listing;
    listing.when_empty = join(reasons, " ");
    if (groups.empty()) return listing;
    auto& [table, summary] = groups[place.group % groups.size()];
    listing = Listing(std::move(table), place);
    listing.note = summary;
    return place.opened ? listing.open(*place.opened) : listing;
}

}  // namespace

Listing::Listing(Table source, const Place& place)
    : sort(source.columns->costs ? "COST" : source.look.sorted_by),
      group(source.look.group),
      has_bar(source.columns->costs),
      when_empty(source.look.when_empty),
      table_(std::move(source)) {
    const std::vector<Field>& all = table_.fields();
    for (std::size_t i = 0; i < all.size(); i++) {
        if (all[i].kind == kNote && !all[i].is_routine) story_ = i;
        if (all[i].kind < kNote && !all[i].heading.empty()) places_.push_back(i);
    }
    if (std::ranges::count(all, kActiveHeading, &Field::heading) > 0) sort = kActiveHeading;
    const std::size_t labels = places_.size();
    for (std::size_t i = 0; i < all.size(); i++) {
        if (all[i].kind == kFigure && !all[i].heading.empty()) places_.push_back(i);
    }
    for (const std::size_t i : places_) fields.push_back(all[i]);
    const std::size_t pid =
        std::ranges::find_if(
            all, [](const Field& field) { return field.kind == kId || field.key == "pid"; }) -
        all.begin();
    rows.reserve(table_.rows.size());
    for (std::size_t index = 0; index < table_.rows.size(); index++) {
        Row& row = rows.emplace_back(Row{index, "", {}, table_.costs(index)});
        const Value owner = pid < all.size() ? table_.cell(index, pid) : Value();
        if (const auto* id = std::get_if<TaskId>(&owner)) {
            row.key = key_of(*id);
            row.inside.emplace(place).process = *id;
        }
        row.labels.reserve(labels);
        for (std::size_t i = 0; i < labels; i++) {
            const std::string& label = row.labels.emplace_back(text(row, i));
            // A minor label among the figures can change while the row stays the same.
            if (fields[i].rank == 0 || labels == places_.size() || places_[i] < places_[labels])
                row.key += label;
        }
        if (!table_.look.opens.empty()) row.inside.emplace(place).opened = row.key;
    }
}

Listing Listing::open(const std::string& key) const {
    const auto row = std::ranges::find(rows, key, &Row::key);
    Listing inner;
    inner.when_empty = "Nothing in this span; c shows the totals.";
    if (row == rows.end()) return inner;
    inner = {table_.nested(row->index, table_.look.opens), {}};
    inner.outer_focus_ = focus(*row);
    return inner;
}

Listing list_rows(const Interval& interval, const Place& place) {
    if (place.process || place.is_detail()) {
        const TaskRow* task = find_task(interval, place);
        static const std::vector<SyscallRow> none;
        return list_syscalls(interval, place, task != nullptr ? task->syscalls : none);
    }
    if (place.program) return list_program(interval, place);
    if (place.call) return list_callers(interval, place);
    if (place.tab == kProgramsTab) return list_tasks(interval, place);
    if (place.tab == kSyscallsTab) return list_syscalls(interval, place, interval.syscalls);
    if (place.tab == kKernelTab && place.topic.empty()) return list_topics(interval, place);
    return place.tab == kFindingsTab ? list_findings(interval, place)
                                     : list_subjects(interval, place);
}

Focus focus_on(const Interval& interval, const Place& place) {
    if (place.focus) return *place.focus;
    Focus focus{place.program, place.call};
    for (const ProgramRow& program : interval.programs) {
        if (place.process && program.includes(*place.process, "")) focus.program = program.key();
    }
    return focus;
}

Place evidence_for(const Finding& finding) {
    if (!finding.tab.empty())
        return tab_of(finding.tab) == kKernelTab ? place_of(finding.tab)
                                                 : Place{tab_of(finding.tab)};
    if (finding.program.kept_sum) return within({}, finding.program, kItsSyscalls);
    return {.process = finding.program.sum->id};
}

}  // namespace systoll
