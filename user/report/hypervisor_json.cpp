#include "model/hypervisor_names.h"
#include "report/hypervisor.h"
#include "report/json_parts.h"

namespace systoll {
namespace {

void write_count(JsonWriter& json, const NamedCount& count) {
    json.field("name", count.name);
    json.field("count", count.count);
}

void write_charges(JsonWriter& json, const std::string& key, const Charges& charges) {
    json.key(key).objects(charges.totals,
                          [&](const NamedCount& total) { write_count(json, total); });
    json.key("charged_" + key).objects(charges.rows, [&](const Charge& charge) {
        json.field("pid", charge.id.shown());
        json.field("comm", charge.comm);
        json.field("cause", charge.place);
        write_count(json, charge);
    });
}

void write_xen_counts(JsonWriter& json, const XenCounts& counts) {
    json.field("hypercalls", counts.hypercalls());
    json.field("queued_operations", counts.operations);
    json.field("batches", counts.events[XEN_BATCH]);
    json.field("pte_writes", counts.events[XEN_PTE_WRITE]);
    json.field("unbatched_pte_writes", counts.unbatched_pte_writes());
    json.field("tlb_flushes", counts.events[XEN_TLB_FLUSH]);
    json.field("descriptor_writes", counts.events[XEN_DESCRIPTOR_WRITE]);
}

void write_xen(JsonWriter& json, const XenReport& xen) {
    const auto write_cause = [&](const XenCause& cause) {
        json.field("cause", cause.name);
        json.field("occurrences", cause.occurrences);
        write_xen_counts(json, cause);
        json.field("hypercalls_each", cause.each(cause.hypercalls()));
        json.field("operations_each", cause.each(cause.operations));
        json.field("pte_writes_each", cause.each(cause.events[XEN_PTE_WRITE]));
    };
    json.field("lower_bound", true);
    write_xen_counts(json, xen.total);
    json.key("batch_sizes").objects(xen.batches.size_cells(), [&](const Cell& bucket) {
        json.field("at_least", std::uint64_t{1} << (bucket.index - CELL_SIZE) >> 1);
        json.field("count", bucket.count);
    });
    json.key("causes").objects(xen.causes, write_cause);
    json.key("syscalls").objects(xen.syscalls, write_cause);
    write_charges(json, "operations", xen.operations);
    write_charges(json, "events", xen.events);
}

void write_exits(JsonWriter& json, const Exits& exits) {
    json.field("total_exits", exits.count);
    json.field("work_ns", exits.work_ns);
    json.field("halt_ns", exits.halt_ns);
    json.key("exits").objects(exits.reasons, [&](const ExitRow& row) {
        json.field("reason", hypervisor_name(row.named));
        json.field("vendor", name_table_of(row.named));
        json.field("count", row.tally.sums[SUM_COUNT]);
        json.field("halt", is_halt(row.named));
        json.field("time_ns", row.tally.time_cells().empty()
                                  ? std::nullopt
                                  : Figure(row.tally.sums[SUM_SPENT_NS]));
        write_percentiles(json, row.tally);
    });
}

void write_kvm(JsonWriter& json, const KvmReport& kvm) {
    write_exits(json, kvm.exits);
    json.key("hypercalls").objects(kvm.hypercalls, [&](const HypercallRow& row) {
        write_count(json, {hypervisor_name(row.named), row.count});
        json.field("interface", name_table_of(row.named));
    });
    json.key("vcpus").objects(kvm.vcpus, [&](const VcpuRow& row) {
        json.field("pid", row.id.shown());
        json.field("comm", row.comm);
        json.field("vcpu", row.vcpu);
        write_exits(json, row);
    });
}

}  // namespace

void write_hypervisor(JsonWriter& json, const HypervisorReport& report) {
    json.field("platform", report.platform);
    json.field("steal_ns", report.steal_ns);
    json.field("steal_pct", report.steal_pct);
    write_subject(json, "proxies", report.proxies, [&](const ProxyReport& proxies) {
        write_charges(json, "events", proxies.events);
        json.field("skipped_runs", proxies.skipped_runs);
    });
    write_subject(json, "xen", report.xen, [&](const XenReport& xen) { write_xen(json, xen); });
    write_subject(json, "kvm", report.kvm, [&](const KvmReport& kvm) { write_kvm(json, kvm); });
}

}  // namespace systoll
