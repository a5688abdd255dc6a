#include "subjects/waits/tables.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/clock.h"
#include "subjects/waits/chains.h"

namespace systoll {
namespace {

using enum Field::Kind;

// For the short report: of the active time, and of the span.
constexpr double kNotableShare = 0.05;
constexpr double kNotableShareOfSpan = 0.01;
constexpr std::uint64_t kNotableAgeNs = kSecond;
constexpr std::size_t kBriefChains = 2;
// Each interval gives series to this many rows, so that passing ones do not use them all up.
constexpr std::size_t kServedRows = 20;

const char* state_text(Rule rule) {
    return is_held_up(rule) ? "held" : is_idle(rule) ? "idle" : "unknown";
}

// The cause alone would not tell these apart.
const char* stand_in_for_object(Rule rule) {
    return rule == RULE_STOPPED ? "(stopped)" : rule == RULE_RUN_QUEUE ? "(run queue)" : "";
}

// The columns that say what a row of either table waits for.
template <typename Row>
void add_what(Layout<Row>& layout) {
    layout.with_focus([](const Row& row) {
        return Focus{row.program->key(), row.call, name_hash_of(row.object), row.rule};
    });
    layout
        .add(Field::name("", "ON", "The file, the sockets' address, or the lock.", kPath),
             [](const Row& row) {
                 return row.object ? row.object->label() : stand_in_for_object(row.rule);
             })
        .add(Field::name("syscall", "SYSCALL", "The call; none for a fault or the run queue."),
             [](const Row& row) {
                 return row.call < CALL_COUNT ? Value(call_label(row.call)) : Value();
             })
        .add(Field::json("object"),
             [](const Row& row) { return row.object ? Value(row.object->name) : Value(); })
        .add(Field::name("cause", "CAUSE", "The kind of thing that it waited for."),
             [](const Row& row) { return cause_name(row.rule); })
        .add(Field::name(
                 "", "STATE",
                 "Held up with work in hand, idle with none, or unknown: the evidence is weak."),
             [](const Row& row) { return state_text(row.rule); })
        .add(Field::json("idle"),
             [](const Row& row) {
                 return state_of_rule(row.rule) != STATE_UNKNOWN ? Value(is_idle(row.rule))
                                                                 : Value();
             })
        .add(Field::json("rule"), [](const Row& row) { return rule_name(row.rule); });
}

template <typename Row>
void add_reason(Layout<Row>& layout) {
    layout.add(
        Field::name("", "WAITING", "What the evidence says that it waited for.", kNote).ranked(4),
        [](const Row& row) { return "for " + std::string(rule_text(row.rule)); });
}

Field program_field() {
    return Field::name("program", "PROGRAM", "The program that waited.");
}

Field count_field() {
    return Field::figure("count", "COUNT", "How many waits.").ranked(2);
}

Field wait_field() {
    return Field::figure("wait_ns", "TIME", "Their time, added up over threads.", Unit::kTime);
}

Layout<WakerRow> waker_layout() {
    const auto is_task = [](const WakerRow& row) { return row.waker.kind != WAKER_INTERRUPT; };
    return Layout<WakerRow>()
        .add(Field::json("pid"),
             [](const WakerRow& row) { return TaskId{row.waker.pid, 0}.shown(); })
        .add(Field::json("comm"),
             [=](const WakerRow& row) { return is_task(row) ? Value(row.comm()) : Value(); })
        .add(Field::json("thread"), [](const WakerRow& row) {
            return row.waker.kind == WAKER_THREAD ? Value(row.waker.comm) : Value();
        });
}

Layout<WaitRow> wait_layout(const Interval& interval, bool has_devices) {
    Layout<WakerRow> wakers = waker_layout();
    wakers
        .add(Field::name("", "WOKEN BY", "Who ended the waits; of a lock, who released it."),
             &WakerRow::label)
        .add(wait_field(), &WakerRow::wait_ns)
        .add(count_field(), &WakerRow::count);
    Layout<WaitRow> layout;
    layout.add(program_field(), [](const WaitRow& row) { return row.program->name; })
        .add(Field::json("pid"), [](const WaitRow& row) { return row.longest.shown(); })
        .add(Field::json("comm"), [](const WaitRow& row) { return row.program->sum->comm; });
    add_what(layout);
    layout.add(wait_field(), &WaitRow::wait_ns)
        .add(count_field(), &WaitRow::count)
        .add(Field::figure("", "EACH", "The average wait.", Unit::kTime).ranked(3),
             [](const WaitRow& row) { return ratio(1, row.wait_ns, row.count); })
        .add(Field::figure("waiters", "WAITERS", "How many threads were waiting, on average.",
                           Unit::kRate)
                 .ranked(3),
             [span_ns = interval.duration_ns](const WaitRow& row) {
                 return ratio(1, row.wait_ns, span_ns);
             })
        .add(Field::figure(
                 "device_ns", "IN-DEV",
                 "For how long the calls' requests kept a disk busy. Compare it with IN-CALL.",
                 Unit::kTime)
                 .shown_if(has_devices)
                 .ranked(1),
             &WaitRow::device_ns)
        .add(Field::figure("call_ns", "IN-CALL",
                           "A wait for a disk, plus its calls' time on a CPU or waiting for one.",
                           Unit::kTime)
                 .shown_if(has_devices)
                 .ranked(1),
             &WaitRow::call_ns)
        .add(Field::json("unfinished_ns"), &WaitRow::unfinished_ns)
        .add(Field::name("", "WOKEN BY", "Who ended most of that time; of a lock, who released it.")
                 .ranked(1),
             [](const WaitRow& row) { return row.waker() != nullptr ? row.waker()->label() : ""; })
        .add(Field::json("waker"),
             [one = waker_layout()](const WaitRow& row) {
                 const WakerRow* waker = row.waker();
                 return waker != nullptr && waker->waker.kind != WAKER_INTERRUPT
                            ? to_value(one.record(*waker))
                            : Value();
             })
        .add(Field::json("wakers"), [wakers](const WaitRow& row) {
            return wakers.over(row.wakers)
                .looking(
                    {.sorted_by = "TIME", .when_empty = "Nothing was seen to end these waits."});
        });
    add_reason(layout);
    return layout;
}

Layout<StuckRow> stuck_layout() {
    Layout<StuckRow> layout;
    layout.add(Field::pid(), [](const StuckRow& row) { return row.process->id; })
        .add(Field::name(
                 "program", "STUCK",
                 "The program, asleep in one call since before the trace or for over a second."),
             [](const StuckRow& row) { return row.program->name; })
        .add(Field::json("comm"), [](const StuckRow& row) { return row.process->comm; });
    add_what(layout);
    layout
        .add(Field::figure("min_age_ns", "AT-LEAST",
                           "How long the oldest has waited; a lower bound.", Unit::kTime),
             &StuckRow::age_ns)
        .add(Field::figure("threads", "THREADS", "How many wait like that.").ranked(1),
             &StuckRow::threads)
        .add(Field::json("predates_trace"), &StuckRow::predates_trace)
        .add(Field::json("code"), [](const StuckRow& row) { return unless_empty(row.code); });
    add_reason(layout);
    return layout;
}

// The rows that get series. The rest are added up by their cause and state.
Table metrics_of(const WaitReport& report) {
    std::vector<WaitRow> served;
    std::map<std::pair<std::uint32_t, std::uint32_t>, WaitRow> rest;
    for (const WaitRow& row : report.rows) {
        if (is_held_up(row.rule) && served.size() < kServedRows) {
            served.push_back(row);
            continue;
        }
        WaitRow& sum = rest[{state_of_rule(row.rule), cause_of_rule(row.rule)}];
        sum.rule = row.rule;
        sum.wait_ns += row.wait_ns;
    }
    for (const auto& [kind, sum] : rest) served.push_back(sum);
    return Layout<WaitRow>()
        .add(Field{}.labelling("comm"),
             [](const WaitRow& row) {
                 return row.program != nullptr ? row.program->sum->comm : "other";
             })
        .add(Field{}.labelling("cause"), [](const WaitRow& row) { return cause_name(row.rule); })
        .add(Field{}.labelling("state"), [](const WaitRow& row) { return state_text(row.rule); })
        .add(Field::figure("", "", "Time that threads were not running, by why.", Unit::kTime)
                 .served({"wait_seconds_total"}),
             &WaitRow::wait_ns)
        .owning(std::move(served));
}

template <typename Row>
std::vector<const Row*> rows_within(const std::vector<Row>& rows, const Focus& focus) {
    std::vector<const Row*> kept;
    for (const Row& row : rows) {
        if ((!focus.program || row.program->key() == *focus.program) &&
            row.call == focus.call.value_or(row.call))
            kept.push_back(&row);
    }
    return kept;
}

template <typename Row, typename Predicate>
std::size_t leading(const std::vector<const Row*>& rows, const Predicate& is_notable) {
    return std::ranges::find_if_not(rows, is_notable) - rows.begin();
}

double least_notable_ns(const Interval& interval) {
    return std::max(kNotableShare * interval.total.active_ns(),
                    kNotableShareOfSpan * real(interval.duration_ns));
}

void add_chains(const WaitReport& report, const Layout<WaitRow>& steps, double least_ns,
                Section& section) {
    std::vector<Chain> chains = chains_of(report);
    std::vector<Note>& notes = section.tables.at(1).notes;
    for (const Chain& chain : chains) {
        if (real(chain.steps.front()->wait_ns) >= least_ns)
            notes.push_back({chain.text() + '.', briefly_if(notes.size() < kBriefChains)});
    }
    if (!notes.empty()) section.summary = notes.front().text;
    section.tables.push_back(
        Layout<Chain>()
            .add(Field::json("text"), &Chain::text)
            .add(Field::json("steps"),
                 [steps](const Chain& chain) { return steps.over(chain.steps); })
            .add(Field::json("computing"),
                 [](const Chain& chain) {
                     return chain.computing != nullptr ? Value(chain.computing->name) : Value();
                 })
            .owning(std::move(chains))
            .at("wait_chains"));
}

}  // namespace

Section wait_section(const Interval& interval, const WaitReport& report, const Focus& focus) {
    const std::vector<const WaitRow*> rows = rows_within(report.rows, focus);
    const std::vector<const StuckRow*> stuck = rows_within(report.stuck, focus);
    const double least_ns = least_notable_ns(interval);
    const std::size_t notable = leading(rows, [&](const WaitRow* row) {
        return is_held_up(row->rule) && real(row->wait_ns) >= least_ns;
    });
    const std::size_t notably_stuck = leading(stuck, [](const StuckRow* row) {
        return is_held_up(row->rule) && row->age_ns >= kNotableAgeNs;
    });
    const std::span held(rows.data(),
                         leading(rows, [](const WaitRow* row) { return !is_idle(row->rule); }));
    const Layout<WaitRow> layout =
        wait_layout(interval, std::ranges::any_of(rows, [&](const WaitRow* row) {
                        return row->device_ns && real(row->wait_ns) >= least_ns;
                    }));
    Section section{{
        layout.over(held).looking(
            {.group = "not idle",
             .sorted_by = "TIME",
             .when_empty = "Nothing was held up in this span; g shows idle waits too.",
             .opens = "wakers"}),
    }};
    section.tables.push_back(layout.over(rows).at("waits").looking(
        {"Waits", "all", briefly_if(notable > 0), "TIME", "No thread waited in this span.",
         SIZE_MAX, "wakers"}));
    section.tables.back().brief_rows.emplace(rows.data(), rows.data() + notable);
    section.tables.push_back(stuck_layout().over(stuck).at("stuck").looking(
        {"Stuck calls", "stuck", notably_stuck > 0 ? Shown::kAlways : Shown::kInFull, "AT-LEAST",
         "No call has lasted a second.", notably_stuck}));
    if (focus.program || focus.call) return section;
    add_chains(report, layout, least_ns, section);
    section.tables.push_back(metrics_of(report));
    if (interval.coverage.is_estimated(GROUP_SWITCHES))
        section.notes.push_back(
            {"Time asleep is measured. Its causes, wakers and counts are sampled."});
    else if (interval.coverage.is_estimated())
        section.notes.push_back(
            {"Waits of 1 ms or more are all counted; shorter ones may be sampled."});
    return section;
}

}  // namespace systoll
