#include <fmt/core.h>

#include "base/units.h"
#include "subjects/charges.h"
#include "subjects/hypervisor_names.h"
#include "subjects/kvm/probes.h"
#include "subjects/kvm/report.h"
#include "subjects/stored_subject.h"

namespace systoll {
namespace {

Field work_field(std::string_view key) {
    return Field::figure(key, "WORK", "Time that the host spent handling exits.", Unit::kTime);
}

Field halted_field(std::string_view key) {
    return Field::figure(key, "HALTED", "Time that the guest was idle.", Unit::kTime);
}

Layout<ExitRow> exit_layout() {
    const auto time_of = [](const ExitRow& row) {
        return row.tally.time_cells().empty() ? std::nullopt : Figure(row.tally.sums[SUM_SPENT_NS]);
    };
    Layout<ExitRow> layout;
    layout
        .add(Field::name("reason", "VM EXIT", "Why the guest left.").labelling("reason"),
             [](const ExitRow& row) { return hypervisor_name(row.named); })
        .add(Field::json("vendor"), [](const ExitRow& row) { return name_table_of(row.named); })
        .add(Field::figure("count", "COUNT", "How often it did.")
                 .served({"kvm_exits_total", "Exits of the targets' virtual CPUs."}),
             [](const ExitRow& row) { return row.tally.sums[SUM_COUNT]; })
        .add(Field::json("halt"), [](const ExitRow& row) { return is_halt(row.named); })
        .add(Field::json("time_ns"), time_of)
        .add(work_field(""),
             [=](const ExitRow& row) { return is_halt(row.named) ? std::nullopt : time_of(row); })
        .add(halted_field(""),
             [=](const ExitRow& row) { return is_halt(row.named) ? time_of(row) : std::nullopt; });
    add_percentiles(layout, &ExitRow::tally);
    return layout;
}

template <typename Row>
Layout<Row> with_totals(Layout<Row> layout) {
    return layout
        .add(Field::figure("total_exits", "EXITS", "Times that the guest left."), &Row::count)
        .add(work_field("work_ns"), &Row::work_ns)
        .add(halted_field("halt_ns"), &Row::halt_ns);
}

std::vector<Table> tables_of(const KvmReport& kvm) {
    return {
        exit_layout()
            .over(kvm.exits.reasons)
            .at("hypervisor.kvm.exits")
            .looking({"VM exits", "VM exits", Shown::kBriefly, "COUNT"}),
        with_totals(
            Layout<VcpuRow>()
                .add(Field::pid(), &VcpuRow::id)
                .add(Field::command(), &VcpuRow::comm)
                .add(Field::name("vcpu", "VCPU", "The guest's processor.", Field::Kind::kId),
                     &VcpuRow::vcpu)
                .add(Field::json("exits"),
                     [exits = exit_layout()](const VcpuRow& row) {
                         return exits.over(row.reasons);
                     }))
            .over(kvm.vcpus)
            .at("hypervisor.kvm.vcpus")
            .looking({"Virtual CPUs", "vCPUs", Shown::kInFull, "EXITS"}),
        Layout<HypercallRow>()
            .add(Field::name("name", "HYPERCALL", "What the guest asked for."),
                 [](const HypercallRow& row) { return hypervisor_name(row.named); })
            .add(Field::name("interface", "INTERFACE", "Whose hypercall it is."),
                 [](const HypercallRow& row) { return name_table_of(row.named); })
            .add(Field::figure("count", "COUNT", "How often it did."), &HypercallRow::count)
            .over(kvm.hypercalls)
            .at("hypervisor.kvm.hypercalls")
            .looking({"Hypercalls of guests", "hypercalls", Shown::kInFull, "COUNT"}),
        with_totals(Layout<Exits>()).record(kvm.exits).at("hypervisor.kvm"),
    };
}

class Kvm final : public StoredSubject<KvmSample> {
public:
    Kvm() : StoredSubject("kvm", {"KVM host", GROUP_TRAPS, false, "Hypervisor"}) {}

    [[nodiscard]] std::shared_ptr<SubjectProbes> load(const Probes& probes) const override {
        return load_kvm_probes(probes);
    }

    // The detail is from make_named. An exit has its virtual CPU in place of a call.
    [[nodiscard]] bool accepts(RowKey key) const override {
        return detail_of(key) >> 16 < NAME_TABLES;
    }

    // A halt that outlasts the window has no time.
    void scale_row(Tally& tally, RowKey key, double factor, double slowdown) const override {
        if (kind_of(key) == ROW_KVM_EXIT) {
            tally.cut_off = tally.sums[SUM_COUNT];
            for (const Cell& cell : tally.time_cells())
                tally.cut_off -= std::min(tally.cut_off, cell.count);
        }
        tally.scale(factor * slowdown);
    }

    void analyse(const Sample& sample, const View& /*view*/, Interval& into) const override {
        into.of<KvmReport>().unavailable = sample.of<KvmSample>().unavailable;
        if (sample.of<KvmSample>()) into.of<KvmReport>().data = report_kvm(sample);
    }

    [[nodiscard]] Section publish(const Interval& interval) const override {
        const Maybe<KvmReport>& kvm = interval.of<KvmReport>();
        if (!kvm) return {.absences = {{"kvm", "hypervisor.kvm", "VM exits", kvm.unavailable}}};
        return {tables_of(*kvm)};
    }
};

}  // namespace

const Subject& kvm_subject() {
    static const Kvm subject;
    return subject;
}

}  // namespace systoll
