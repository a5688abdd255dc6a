// Time that is measured with no syscall probe, and the programs' accounts.
#include "core/subject.h"

#include "account/account.h"
#include "subjects/time/probes.h"

namespace systoll {
namespace {

Layout<Leaf> leaf_layout() {
    return Layout<Leaf>()
        .add(Field::json("state"), [](const Leaf& leaf) { return branch_name(leaf.branch); })
        .add(Field::json("rule"),
             [](const Leaf& leaf) {
                 return leaf.rule != NO_RULE ? Value(rule_name(leaf.rule)) : Value();
             })
        .add(Field::json("syscall"),
             [](const Leaf& leaf) {
                 return leaf.call < CALL_COUNT ? Value(call_label(leaf.call)) : Value();
             })
        .add(Field::json("object"),
             [](const Leaf& leaf) { return leaf.object ? Value(leaf.object->name) : Value(); })
        .add(Field::json("time_ns"), [](const Leaf& leaf) { return whole(leaf.ns); });
}

class Time final : public Subject {
public:
    Time() : Subject({.group = GROUP_SWITCHES}) {}

    [[nodiscard]] std::shared_ptr<SubjectProbes> load(const Probes& probes) const override {
        return load_switch_probes(probes);
    }

    [[nodiscard]] bool counts_uses_in(row_kind kind) const override { return kind == ROW_TIME_USE; }

    [[nodiscard]] bool accepts(RowKey key) const override {
        return call_of(key) < CALL_COUNT && detail_of(key) == 0;
    }

    [[nodiscard]] Section publish(const Interval& interval) const override {
        return {{Layout<ProgramRow>()
                     .add(Field::json("program"), &ProgramRow::name)
                     .add(Field::json("comm"), [](const ProgramRow& row) { return row.sum->comm; })
                     .add(Field::json("leaves"),
                          [leaves = leaf_layout()](const ProgramRow& row) {
                              return leaves.owning(row.account->merged());
                          })
                     .over(interval.programs)
                     .at("accounts")}};
    }
};

}  // namespace

const Subject& time_subject() {
    static const Time subject;
    return subject;
}

}  // namespace systoll
