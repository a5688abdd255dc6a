#include "subjects/objects/report.h"

#include <algorithm>
#include <map>

#include "account/account.h"
#include "core/uses.h"

namespace systoll {
namespace {

UseTotal total_of(RowKey key, const UseSums& sums, const ProcessRow& program) {
    const Call call = call_of(key);
    UseTotal total{sums};
    const auto row = std::ranges::find(program.syscalls, call, &SyscallRow::call);
    if (row != program.syscalls.end() && row->costs.calls() > 0)
        total.crossing_ns =
            real(total.calls()) * row->costs.sum(SUM_CROSSING_NS) / row->costs.sum(SUM_COUNT);
    if ((call_traits(call) & TRAIT_BYTES) == 0) return total;
    (is_destination(key) || call_writes(call) ? total.written_bytes : total.read_bytes) =
        sums[USE_BYTES];
    total.moving_calls = total.calls() - std::min(total.calls(), sums[USE_ERRORS]);
    return total;
}

void add_to(ObjectRow& row, Call call, const UseTotal& total, TaskId process) {
    auto* known = std::ranges::find(row.calls, call, &CallUse::call);
    if (known == row.calls.end()) known = &row.calls.emplace_back(CallUse{call, {}});
    known->total += total;
    row.total += total;
    if (total.calls() < row.busiest_calls) return;
    row.busiest = process;
    row.busiest_calls = total.calls();
}

bool is_polling_a_peer(const Leaf& leaf) {
    return leaf.branch == Branch::kHeldUp && leaf.object && leaf.object->side == "peer" &&
           leaf.call < CALL_COUNT && is_poll(call_class(leaf.call));
}

void add_program(ObjectReport& report, const ProgramRow& program, const Sample& sample,
                 const CallFilter& filter) {
    std::map<Uses::key_type, std::size_t> places;
    for (const ProcessRow* member : program.members) {
        const auto add = [&](RowKey key, const ObjectRef& object, const UseSums& sums) {
            const bool is_path = kind_of(key) == ROW_PATH;
            if ((!is_path && kind_of(key) != ROW_OBJECT) || !filter.picks(call_of(key))) return;
            std::vector<ObjectRow>& rows = is_path ? report.paths : report.objects;
            const auto [place, is_new] =
                places.try_emplace({hash_of(object), is_path ? key : 0}, rows.size());
            if (is_new)
                rows.push_back(
                    {.program = &program, .object = object, .error = is_path ? detail_of(key) : 0});
            add_to(rows[place->second], call_of(key), total_of(key, sums, *program.sum),
                   member->id);
        };
        for_each_use(sample.processes.at(member->id), add);
    }
    const auto poll_row = places.find({hash_of("anonymous", "[eventpoll]", ""), 0});
    for (const Leaf& leaf : program.account->leaves()) {
        if (!is_polling_a_peer(leaf) || !filter.picks(leaf.call)) continue;
        const auto [place, is_new] =
            places.try_emplace({name_hash_of(leaf.object), 0}, report.objects.size());
        if (is_new)
            report.objects.push_back(
                {.program = &program,
                 .object = make_object(leaf.object->kind, leaf.object->name, "peer")});
        add_to(report.objects[place->second], leaf.call, {.polled_ns = leaf.ns}, leaf.process);
        if (poll_row != places.end() && call_class(leaf.call) == CLASS_EVENT_LOOP)
            add_to(report.objects[poll_row->second], leaf.call, {.polled_ns = -leaf.ns},
                   leaf.process);
    }
}

double rank_of(const UseTotal& total, std::string_view sort) {
    if (sort == "calls") return real(total.calls());
    if (sort == "errors") return real(total.sums[USE_ERRORS]);
    if (sort == "bytes") return real(total.sums[USE_BYTES]);
    if (sort == "kernel") return total.kernel_ns();
    return sort == "wait" ? total.wait_ns() : total.time_ns();
}

// "Other" comes last.
template <typename Rank>
void sort_rows(std::vector<ObjectRow>& rows, const Rank& rank) {
    std::vector<std::tuple<bool, double, double, std::size_t>> order;
    order.reserve(rows.size());
    for (const ObjectRow& row : rows)
        order.emplace_back(!row.object, -rank(row.total), -row.total.time_ns(), order.size());
    std::ranges::sort(order);
    std::vector<ObjectRow> sorted;
    sorted.reserve(rows.size());
    for (const auto& place : order) sorted.push_back(std::move(rows[std::get<3>(place)]));
    rows = std::move(sorted);
}

}  // namespace

UseTotal& UseTotal::operator+=(const UseTotal& more) {
    add_sums(sums, more.sums);
    crossing_ns += more.crossing_ns;
    read_bytes += more.read_bytes;
    written_bytes += more.written_bytes;
    moving_calls += more.moving_calls;
    polled_ns += more.polled_ns;
    return *this;
}

double UseTotal::kernel_ns() const {
    return std::max(0.0, real(sums[USE_SPENT_NS]) - real(sums[USE_INNER_NS]));
}

// As Costs::read_hit_pct.
Figure UseTotal::read_hit_pct(std::uint64_t page_bytes) const {
    const Figure missed_pct =
        ratio(100 * real(page_bytes), sums[USE_ADDED_PAGES], sums[USE_CACHED_BYTES]);
    return missed_pct ? Figure(std::max(0.0, 100 - *missed_pct)) : std::nullopt;
}

std::string ObjectRow::label() const {
    return object ? object->label() : name();
}

ObjectReport report_objects(const Sample& sample, const View& view, const Interval& interval) {
    ObjectReport report{
        {}, {}, sample.most_folded[ROW_OBJECT], sample.most_folded[ROW_PATH], sample.lacks_uses};
    for (const ProgramRow& program : interval.programs)
        add_program(report, program, sample, view.filter);
    for (ObjectRow& row : report.objects)
        std::ranges::sort(row.calls, std::greater{},
                          [](const CallUse& use) { return use.total.time_ns(); });
    sort_rows(report.objects, [&](const UseTotal& total) { return rank_of(total, view.sort); });
    sort_rows(report.paths, [](const UseTotal& total) { return real(total.calls()); });
    return report;
}

}  // namespace systoll
