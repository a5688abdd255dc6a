#include "subjects/charges.h"

#include <algorithm>

namespace systoll {

std::string place_of(Call call, const char* outside_any_call) {
    if (call == CALL_SWITCH) return "context_switch";
    return call == CALL_NONE ? outside_any_call : call_label(call);
}

Charges charges_of(const Sample& sample, row_kind kind, const char* outside_any_call,
                   const std::function<std::string(std::uint32_t)>& name_of) {
    Charges charges;
    std::map<std::string, std::uint64_t> totals;
    for_each_row(
        sample, kind, [&](TaskId id, const ProcessSample& process, RowKey key, const Tally& tally) {
            const NamedCount count{name_of(detail_of(key)), tally.sums[SUM_COUNT]};
            totals[count.name] += count.count;
            charges.rows.push_back(
                {count, id, task_name(id, process.comm), place_of(call_of(key), outside_any_call)});
        });
    for (const auto& [name, count] : totals) charges.totals.push_back({name, count});
    std::ranges::sort(charges.totals, std::greater{}, &NamedCount::count);
    std::ranges::sort(charges.rows, std::greater{}, &NamedCount::count);
    return charges;
}

Table charges_table(const Charges& charges, const Field& name) {
    return Layout<Charge>()
        .add(Field::pid(), &Charge::id)
        .add(Field::command(), &Charge::comm)
        .add(name.keyed("name"), &Charge::name)
        .add(Field::name("cause", "IN", "The syscall, fault or context switch that caused it."),
             &Charge::place)
        .add(Field::figure("count", "COUNT", "How often it happened."), &Charge::count)
        .over(charges.rows);
}

Table totals_table(const Charges& charges, const MetricSpec& metric) {
    return Layout<NamedCount>()
        .add(Field::json("name").labelling("event"), &NamedCount::name)
        .add(Field::json("count").served(metric), &NamedCount::count)
        .over(charges.totals);
}

}  // namespace systoll
