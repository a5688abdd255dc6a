// The tables and sentences about requests.
#include <fmt/core.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "base/word_lists.h"
#include "subjects/requests/report.h"

namespace systoll {
namespace {

// In the short report: a tail this far over the median, and this many of each kind of sentence.
constexpr double kNotableTailRatio = 3;
constexpr double kNotableTailNs = 2 * kMillisecond;
constexpr std::size_t kMostBriefNotes = 2;
constexpr std::size_t kMostBriefRows = 4;
constexpr std::ptrdiff_t kTailsInBrief = 2;  // the first rows, which it always has
// Percentiles say little of an endpoint once this much of it does not pair.
constexpr double kUnpairedShare = 0.1;
// Of a request. JSON and the HTML have the shorter steps too.
constexpr double kLeastStepShare = 0.05;

bool pairs_badly(const Endpoint& sums) {
    return real(sums.unpaired) >
           kUnpairedShare * real(sums.count - std::min(sums.count, sums.unseen));
}

Value if_measured(const EndpointRow& row, const auto& value) {
    return row.has_requests() ? to_value(value) : Value();
}

std::string part_text(const TailPart& part) {
    return fmt::format("{} is {}", format_time(part.ns), cause_text(part.cause));
}

std::string step_text(const RequestStep& step) {
    return cause_text(step.cause) +
           (step.repeats > 0 ? fmt::format(" ({} times)", step.repeats + 1) : "");
}

std::string timeline_text(const SlowRequest& request) {
    std::vector<std::string> steps;
    for (const RequestStep& step : request.steps) {
        if (real(step.ns) >= kLeastStepShare * real(request.ns))
            steps.push_back(format_time(real(step.ns)) + ' ' + step_text(step));
    }
    return join(steps, "; then ");
}

// As the account has it. A request that has not been read is held up, whatever its thread does.
const char* state_of(const RequestStep& step) {
    const std::uint8_t kind = step.cause.work.kind;
    if (step.cause.is_queued) return "held";
    if (kind == kWorkUnseen || kind == kWorkOther) return "unknown";
    return kind == kWorkComputing ? "user" : kind == kWorkInKernel ? "kernel" : "held";
}

Table parts_table(const EndpointRow& row) {
    static const Layout<TailPart> layout =
        Layout<TailPart>()
            .add(Field::name("", "CAUSE", "What the slowest 1% have more of than the median.",
                             Field::Kind::kCode),
                 [](const TailPart& part) { return cause_text(part.cause); })
            .add(Field::figure("time_ns", "TIME", "In each of them.", Unit::kTime), &TailPart::ns)
            .add(Field::figure("share_pct", "SHARE", "Of their time over the median.",
                               Unit::kPercent),
                 &TailPart::share_pct)
            .add(Field::name("text", "", "", Field::Kind::kNote), part_text);
    return layout.over(row.tail.parts)
        .looking({.sorted_by = "TIME",
                  .when_empty = "It has no tail in this span; c shows the totals."});
}

Table slowest_table(const EndpointRow& row) {
    static const Layout<RequestStep> steps = Layout<RequestStep>()
                                                 .add(Field::json("time_ns"), &RequestStep::ns)
                                                 .add(Field::json("text"), step_text);
    static const Layout<SlowRequest> layout =
        Layout<SlowRequest>()
            .add(Field::json("time_ns"), &SlowRequest::ns)
            .add(Field::json("steps"),
                 [](const SlowRequest& request) { return steps.over(request.steps); });
    return layout.over(row.sums.slowest);
}

template <typename Row, typename Read>
Layout<Row> named_layout(Read row_of) {
    Layout<Row> layout;
    return layout
        .add(Field::name("program", "PROGRAM", "The program that has the sockets."),
             [=](const Row& row) { return row_of(row).program_name(); })
        .add(Field::name("", "ADDRESS", "Where it listens, or its peer.", Field::Kind::kPath),
             [=](const Row& row) { return row_of(row).label(); })
        .with_focus([=](const Row& row) {
            const ProgramRow* program = row_of(row).program;
            return program != nullptr ? Focus{program->key()} : Focus{};
        });
}

void add_latency(Layout<EndpointRow>& layout, std::uint64_t duration_ns) {
    const auto at = [](double fraction) {
        return [=](const EndpointRow& row) {
            const Figure ns = row.sums.times.percentile_ns(fraction);
            return ns ? Value(Number{*ns, pairs_badly(row.sums)}) : Value();
        };
    };
    layout
        .add(Field::figure("count", "COUNT", "Requests that were answered.")
                 .ranked(3)
                 .served({"requests_total"}),
             [](const EndpointRow& row) {
                 return if_measured(row, Value(Number{real(row.sums.count), row.sums.unseen > 0}));
             })
        .add(Field::figure("per_second", "PER-S", "Requests a second."),
             [=](const EndpointRow& row) {
                 return if_measured(row, ratio(1e9, row.sums.count, duration_ns));
             })
        .add(Field::figure("p50_ns", "P50", "The median.", Unit::kTime), at(0.5))
        .add(Field::figure("p99_ns", "P99", "The time that 99 in 100 stay under.", Unit::kTime),
             at(0.99))
        .add(Field::figure("max_ns", "MAX", "The longest.", Unit::kTime).ranked(2), at(1))
        .add(Field::figure("", "QUEUED", "The mean time from the data's arrival to its first read.",
                           Unit::kTime)
                 .ranked(4),
             [](const EndpointRow& row) { return ratio(1, row.sums.queue_ns, row.sums.timed()); })
        .add(Field::figure("queue_ns", "", "Time from the arrival of requests to their first read.",
                           Unit::kTime)
                 .served({"request_queue_seconds_total"}),
             [](const EndpointRow& row) { return if_measured(row, row.sums.queue_ns); })
        .add(Field::json("time_ns"),
             [](const EndpointRow& row) {
                 return if_measured(row, row.sums.times.sums[SUM_SPENT_NS]);
             })
        .add(Field::json("timed"),
             [](const EndpointRow& row) { return if_measured(row, row.sums.timed()); })
        .add(Field::json("unpaired"),
             [](const EndpointRow& row) { return if_measured(row, row.sums.unpaired); })
        .add(Field::figure("abandoned", "",
                           "Requests whose connection closed before they had a reply.")
                 .served({"requests_abandoned_total"}),
             [](const EndpointRow& row) {
                 return is_in("unix udp", row.key.kind) ? std::nullopt
                                                        : Figure(row.sums.abandoned.count);
             })
        .add(Field::json("streamed"),
             [](const EndpointRow& row) { return if_measured(row, row.sums.streamed.count); })
        .add(Field::json("estimated"),
             [](const EndpointRow& row) { return if_measured(row, row.sums.unseen); })
        .with_histogram({"request_duration_seconds", "The time of each request that was timed."},
                        [](const EndpointRow& row) -> const Tally& { return row.sums.times; });
}

void add_health(Layout<EndpointRow>& layout, std::span<const EndpointRow* const> rows) {
    const auto if_any = [&](auto read) { return std::ranges::any_of(rows, read) ? 1 : 7; };
    const auto gauge = [](const char* name) { return MetricSpec{.name = name, .is_gauge = true}; };
    const auto if_tcp = [](const EndpointRow& row, Figure value) {
        return is_in("unix udp", row.key.kind) ? std::nullopt : value;
    };
    layout
        .add(Field::figure("unanswered", "OPEN",
                           "Requests that were still unanswered at the end, or not yet accepted.")
                 .ranked(1)
                 .served(gauge("requests_unanswered")),
             [](const EndpointRow& row) { return if_measured(row, row.sums.open.unanswered); })
        .add(Field::figure("oldest_ns", "OLDEST", "The age of the oldest unanswered request.",
                           Unit::kTime)
                 .ranked(1)
                 .served(gauge("request_oldest_seconds")),
             [](const EndpointRow& row) {
                 return row.sums.open.oldest_ns > 0 ? Figure(row.sums.open.oldest_ns)
                                                    : std::nullopt;
             })
        .add(Field::figure("dropped_connections", "DROPS",
                           "Attempts to connect that the listener dropped.")
                 .ranked(if_any([](const EndpointRow* row) { return row->sums.drops > 0; }))
                 .served({"listen_drops_total"}),
             [=](const EndpointRow& row) {
                 return row.serves() ? if_tcp(row, row.sums.drops) : std::nullopt;
             })
        .add(Field::figure("dropped_datagrams", "UDP-DROP",
                           "Datagrams that were dropped, as a rule for lack of buffer space.")
                 .ranked(1)
                 .served({"udp_drops_total"}),
             [](const EndpointRow& row) {
                 return row.sums.dropped_datagrams > 0 ? Figure(row.sums.dropped_datagrams)
                                                       : std::nullopt;
             })
        .add(Field::figure("retransmits", "RETRANS", "Segments that it sent again.")
                 .ranked(if_any([](const EndpointRow* row) { return row->sums.retransmits > 0; }) +
                         1)
                 .served({"retransmits_total"}),
             [=](const EndpointRow& row) { return if_tcp(row, row.sums.retransmits); })
        .add(Field::figure("connections", "CONNS", "Connections that were open at the end.")
                 .ranked(8),
             [](const EndpointRow& row) { return if_measured(row, row.sums.open.connections); })
        .add(Field::figure("accept_queue", "ACCEPTQ",
                           "Connections that were waiting to be accepted.")
                 .ranked(8)
                 .served(gauge("accept_queue_length")),
             [](const EndpointRow& row) {
                 return row.sums.open.backlog ? Figure(row.sums.open.waiting) : std::nullopt;
             })
        .add(Field::figure("backlog", "BACKLOG", "The limit of that queue.").ranked(8),
             [](const EndpointRow& row) { return row.sums.open.backlog; })
        .add(Field::figure("rtt_ns", "RTT",
                           "TCP's smoothed round-trip time, as a mean over the connections.",
                           Unit::kTime)
                 .ranked(8),
             [=](const EndpointRow& row) {
                 return if_tcp(row, ratio(1, row.sums.rtt_ns, row.sums.rtt_readings));
             })
        .add(Field::figure("zero_windows", "ZERO-WIN",
                           "Connections on which one end had no room to receive.")
                 .ranked(if_any([](const EndpointRow* row) {
                             return row->sums.open.zero_windows > 0;
                         }) +
                         2),
             [=](const EndpointRow& row) { return if_tcp(row, row.sums.open.zero_windows); });
}

void add_costs_of_each(Layout<EndpointRow>& layout) {
    const auto each = [](Figure (*read)(const Costs&)) {
        return [=](const EndpointRow& row) {
            const Figure all =
                row.serves() && row.program != nullptr ? read(row.program->costs()) : std::nullopt;
            return all ? ratio(*all, 1, row.served) : std::nullopt;
        };
    };
    layout
        .add(Field::figure("cpu_per_request_ns", "CPU/REQ",
                           "The program's CPU time, over all the requests that it served.",
                           Unit::kTime)
                 .ranked(5),
             each(column("cpu_ns").read))
        .add(Field::figure("calls_per_request", "CALLS/REQ", "Its syscalls, likewise.").ranked(6),
             each(column("calls").read))
        .add(Field::figure("toll_per_request_ns", "TOLL/REQ",
                           "Its time crossing into the kernel, likewise.", Unit::kTime)
                 .ranked(6),
             each(column("crossing_ns").read))
        .add(Field::figure("trips_per_request", "TRIPS/REQ",
                           "Its round trips to this peer, likewise.")
                 .ranked(5),
             [](const EndpointRow& row) {
                 return row.serves() ? std::nullopt : ratio(1, row.sums.count, row.served);
             });
}

std::string tail_text(const EndpointRow& row, std::size_t most_parts) {
    std::vector<std::string> parts;
    for (const TailPart& part : row.tail.parts | std::views::take(most_parts))
        parts.push_back(part_text(part));
    return fmt::format("The slowest 1% take {} more than the median. Of that, {}.",
                       format_time(row.tail.excess_ns), join(parts, "; "));
}

Table endpoints_table(const Interval& interval, const std::vector<const EndpointRow*>& rows,
                      const Focus& focus) {
    auto layout = named_layout<EndpointRow>(std::identity{});
    layout
        .add(Field::json("comm").labelling("comm"),
             [](const EndpointRow& row) { return row.key.comm; })
        .add(Field::json("side").labelling("side"),
             [](const EndpointRow& row) { return row.key.side; })
        .add(Field::json("kind"), [](const EndpointRow& row) { return unless_empty(row.key.kind); })
        .add(Field::json("name").labelling("address"), &EndpointRow::name);
    add_latency(layout, interval.duration_ns);
    add_health(layout, rows);
    add_costs_of_each(layout);
    layout
        .add(Field::json("tail_excess_ns"),
             [](const EndpointRow& row) {
                 return row.sums.timed() > 0 ? Figure(row.tail.excess_ns) : std::nullopt;
             })
        .add(Field::json("tail"), parts_table)
        .add(Field::json("slowest"), slowest_table);
    if (focus.is_live)
        layout.add(Field::name("", "", "", Field::Kind::kNote), [](const EndpointRow& row) {
            return row.tail.parts.empty() ? "" : tail_text(row, 2);
        });
    return layout.over(rows)
        .at("requests")
        .looking({"Requests", "addresses", Shown::kBriefly, "PER-S",
                  "No request was seen in this span.", kMostBriefRows, "tail"});
}

Table timelines_table(const std::vector<const EndpointRow*>& rows) {
    using Entry = std::pair<const EndpointRow*, const SlowRequest*>;
    std::vector<Entry> slowest;
    for (const EndpointRow* row : rows) {
        if (!row->serves()) continue;
        for (const SlowRequest& request : row->sums.slowest) slowest.emplace_back(row, &request);
    }
    std::ranges::sort(slowest, std::greater{}, [](const Entry& entry) { return entry.second->ns; });
    const Layout<RequestStep> steps =
        Layout<RequestStep>()
            .add(Field::json("state"), state_of)
            .add(Field::json("time_ns", Unit::kTime), &RequestStep::ns)
            .add(Field::json("text"), step_text);
    return named_layout<Entry>(
               [](const Entry& entry) -> const EndpointRow& { return *entry.first; })
        .add(Field::figure("", "TOOK", "From its arrival to the end of its reply.", Unit::kTime),
             [](const Entry& entry) { return entry.second->ns; })
        .add(Field::name("", "TIMELINE", "Its longest steps, in order.", Field::Kind::kNote),
             [](const Entry& entry) { return timeline_text(*entry.second); })
        .add(Field::json("steps"),
             [steps](const Entry& entry) { return steps.over(entry.second->steps); })
        .owning(std::move(slowest))
        .looking({.title = "Slow requests",
                  .group = "slow requests",
                  .shown = Shown::kInFull,
                  .sorted_by = "TOOK",
                  .when_empty = "No request was followed in this span.",
                  .timeline = "steps"});
}

std::vector<Note> notes_on(const std::vector<const EndpointRow*>& rows) {
    std::vector<Note> notes;
    std::array<std::size_t, 5> brief{};
    for (const EndpointRow* row : rows) {
        const auto add = [&](std::size_t kind, bool matters, const std::string& text) {
            notes.push_back({fmt::format("{}, {}: {}", row->program_name(), row->label(), text),
                             briefly_if(matters && brief.at(kind)++ < kMostBriefNotes)});
        };
        const Tail& tail = row->tail;
        if (!tail.parts.empty() && !pairs_badly(row->sums))
            add(0,
                row->serves() && std::ranges::find(rows, row) - rows.begin() < kTailsInBrief &&
                    tail.parts[0].cause.work.kind != kWorkUnseen &&
                    tail.excess_ns >= kNotableTailNs &&
                    tail.slow_ns >= kNotableTailRatio * (tail.slow_ns - tail.excess_ns),
                tail_text(*row, 3));
        if (pairs_badly(row->sums))
            add(1, true,
                fmt::format("{} of its exchanges overlapped or streamed, as with pipelining or "
                            "HTTP/2. The count is of "
                            "exchanges, not of requests, and the times are only of the others.",
                            format_percent(100 * real(row->sums.unpaired) /
                                           real(row->sums.count - row->sums.unseen))));
        if (const Outliers& abandoned = row->sums.abandoned; abandoned.count > 0)
            add(3, true,
                fmt::format("{} had no reply when the connection closed, after {} at most, and {} "
                            "not in the figures.",
                            plural(abandoned.count, "request"),
                            format_time(real(abandoned.longest_ns)),
                            abandoned.count == 1 ? "is" : "are"));
        if (const Outliers& streamed = row->sums.streamed; streamed.count > 0)
            add(4, true,
                fmt::format("{} went on for over a second, and for {} at most: a stream, a push, "
                            "or a stall in "
                            "mid-reply. That is not in the percentiles.",
                            plural(streamed.count, "reply", "replies"),
                            format_time(real(streamed.longest_ns))));
        if (row->sums.unseen > 0)
            add(2, row->sums.unseen > row->sums.count / 2,
                fmt::format("{} of its requests were not seen, to keep the budget or for lack of "
                            "room. Their "
                            "number is an estimate, and the times are of the others.",
                            format_percent(100 * real(row->sums.unseen) / real(row->sums.count))));
    }
    return notes;
}

}  // namespace

Section requests_section(const Interval& interval, const RequestReport& report,
                         const Focus& focus) {
    std::vector<const EndpointRow*> rows;
    for (const EndpointRow& row : report.rows) {
        if (!focus.program || (row.program != nullptr && row.program->key() == *focus.program))
            rows.push_back(&row);
    }
    Section section{{endpoints_table(interval, rows, focus), timelines_table(rows)}};
    section.tables[0].notes = notes_on(rows);
    if (report.lacks_unix)
        section.absences = {
            {"unix_requests", "", "requests on Unix sockets", "they need Linux 6.3"}};
    return section;
}

}  // namespace systoll
