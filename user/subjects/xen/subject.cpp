#include <fmt/core.h>

#include "base/units.h"
#include "host/facts.h"
#include "subjects/stored_subject.h"
#include "subjects/xen/report.h"
#include "trace/subject_probes.h"

// The skeleton names abi.h's types, so it comes after it.
#include "xen.skel.h"

namespace systoll {
namespace {

// A PV syscall goes through Xen too, so a crossing is a rough price for a hypercall. It errs high.
template <typename Row>
void add_counts(Layout<Row>& layout, const MetricSpec& hypercalls) {
    const auto event = [](xen_event which) {
        return [=](const Row& row) { return row.events.at(which); };
    };
    layout
        .add(Field::figure("hypercalls", "HYPERCALLS",
                           "Batches and unbatched PTE writes; a lower bound.")
                 .served(hypercalls),
             &Row::hypercalls)
        .add(Field::figure("queued_operations", "QUEUED", "Operations that went in batches.")
                 .ranked(2),
             &Row::operations)
        .add(Field::figure("pte_writes", "PTE-WRITES", "Changes to page tables.").ranked(3),
             event(XEN_PTE_WRITE))
        .add(Field::json("batches"), event(XEN_BATCH))
        .add(Field::json("unbatched_pte_writes"), &Row::unbatched_pte_writes)
        .add(Field::json("tlb_flushes"), event(XEN_TLB_FLUSH))
        .add(Field::json("descriptor_writes"), event(XEN_DESCRIPTOR_WRITE));
}

Layout<XenCause> cause_layout(std::string_view heading) {
    Layout<XenCause> layout;
    layout.add(Field::name("cause", heading, "What the hypercalls were made for."), &XenCause::name)
        .add(Field::figure("occurrences", "TIMES", "How often that happened."),
             &XenCause::occurrences);
    add_counts(layout, {});
    return layout
        .add(Field::figure("hypercalls_each", "EACH", "Hypercalls each time."),
             [](const XenCause& row) { return row.each(row.hypercalls()); })
        .add(Field::figure("operations_each", "QUEUED-EACH", "Queued operations each time.")
                 .ranked(1),
             [](const XenCause& row) { return row.each(row.operations); })
        .add(Field::figure("pte_writes_each", "PTE-EACH", "PTE writes each time.").ranked(1),
             [](const XenCause& row) { return row.each(row.events[XEN_PTE_WRITE]); });
}

std::string summary_of(const XenReport& xen) {
    const XenCounts& total = xen.total;
    return fmt::format(
        "Xen: at least {}: {} of {} operations on average, and {}. {}, {}. These are lower bounds: "
        "many hypercalls cannot be seen from a guest.",
        plural(total.hypercalls(), "hypercall"),
        plural(total.events[XEN_BATCH], "batch", "batches"),
        format_figure(ratio(1, xen.batches.sums[SUM_AMOUNT], xen.batches.sums[SUM_COUNT]),
                      Unit::kCount),
        plural(total.unbatched_pte_writes(), "unbatched PTE write"),
        plural(total.events[XEN_TLB_FLUSH], "TLB flush", "TLB flushes"),
        plural(total.events[XEN_DESCRIPTOR_WRITE], "descriptor write"));
}

std::vector<Table> tables_of(const XenReport& xen) {
    Layout<XenCounts> totals;
    add_counts(totals, {"xen_hypercalls_total", "Hypercalls of the targets; a lower bound."});
    totals.add(Field::json("lower_bound"), [](const XenCounts&) { return true; });
    return {
        cause_layout("XEN CAUSE")
            .over(xen.causes)
            .at("hypervisor.xen.causes")
            .looking({"Xen hypercalls by cause", "Xen causes", Shown::kBriefly, "HYPERCALLS"}),
        cause_layout("XEN SYSCALL")
            .over(xen.syscalls)
            .at("hypervisor.xen.syscalls")
            .looking({"Xen hypercalls by syscall", "Xen syscalls", Shown::kBriefly, "HYPERCALLS"}),
        charges_table(xen.operations,
                      Field::name("", "XEN OPERATION", "A hypercall that went in a batch."))
            .at("hypervisor.xen.charged_operations")
            .looking({"Xen operations", "Xen operations", Shown::kInFull, "COUNT"}),
        charges_table(xen.events, Field::name("", "XEN EVENT",
                                              "A batch, a PTE or descriptor write, or a flush."))
            .at("hypervisor.xen.charged_events")
            .looking({"Xen events", "Xen events", Shown::kInFull, "COUNT"}),
        totals_table(xen.operations).at("hypervisor.xen.operations"),
        totals_table(xen.events).at("hypervisor.xen.events"),
        totals.record(xen.total).at("hypervisor.xen"),
        Layout<Cell>()
            .add(Field::json("at_least"),
                 [](const Cell& bucket) {
                     return std::uint64_t{1} << (bucket.index - CELL_SIZE) >> 1;
                 })
            .add(Field::json("count"), &Cell::count)
            .over(xen.batches.size_cells())
            .at("hypervisor.xen.batch_sizes"),
    };
}

class Xen final : public StoredSubject<XenSample> {
public:
    Xen() : StoredSubject("xen", {"Xen PV guest", GROUP_TRAPS, false, "Hypervisor"}) {}

    [[nodiscard]] std::shared_ptr<SubjectProbes> load(const Probes& probes) const override {
        if (probes.wanted().traps == 0) throw Error("turned off by --no-traps");
        // Any kernel built with Xen support has the tracepoints.
        if (hypervisor() != "xen-pv") throw Error("this is not a Xen PV guest");
        const auto loaded = std::make_shared<ProbesOf<xen_bpf, XenSample>>();
        loaded->load_beside(probes, "Xen");
        return loaded;
    }

    // The detail is a hypercall's number, or a xen_event.
    [[nodiscard]] bool accepts(RowKey key) const override {
        return (is_placed(key) || call_of(key) == CALL_SWITCH) &&
               (kind_of(key) == ROW_XEN_OPERATION || detail_of(key) < XEN_EVENTS);
    }

    void analyse(const Sample& sample, const View& /*view*/, Interval& into) const override {
        into.of<XenReport>().unavailable = sample.of<XenSample>().unavailable;
        if (sample.of<XenSample>()) into.of<XenReport>().data = report_xen(sample);
    }

    [[nodiscard]] Section publish(const Interval& interval) const override {
        const Maybe<XenReport>& xen = interval.of<XenReport>();
        if (!xen) return {.absences = {{"xen", "hypervisor.xen", "Xen figures", xen.unavailable}}};
        return {
            tables_of(*xen), {{summary_of(*xen), Shown::kBriefly}}, {}, "Counts are lower bounds."};
    }
};

}  // namespace

const Subject& xen_subject() {
    static const Xen subject;
    return subject;
}

}  // namespace systoll
