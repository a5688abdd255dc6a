#include <fmt/core.h>

#include "base/units.h"
#include "model/hypervisor_names.h"
#include "report/hypervisor.h"
#include "report/table.h"
#include "report/text_parts.h"

namespace systoll {
namespace {

using enum Table::Kind;

std::string count_text(Figure count) {
    return format_figure(count, Unit::kCount);
}

template <typename T>
std::string render(const Table& table, const std::vector<T>& rows, const TextLayout& layout) {
    if (table.empty()) return {};
    const std::size_t hidden = rows.size() - first_rows(rows, layout).size();
    return table.render(layout.width) +
           (hidden > 0 ? fmt::format("and {} more (--top 0 shows all)\n", hidden) : "");
}

std::string charges_table(const Charges& charges, const std::string& heading,
                          const TextLayout& layout) {
    Table table;
    for (const char* number : {"COUNT", "PID"}) table.add_column(number, kNumber);
    for (const std::string& name : {std::string("COMMAND"), heading, std::string("IN")})
        table.add_column(name, kName);
    for (const Charge& row : first_rows(charges.rows, layout))
        table.add_row({count_text(row.count), row.id.text(), row.comm, row.name, row.place});
    return render(table, charges.rows, layout);
}

std::string guest_text(const HypervisorReport& report, const TextLayout& layout) {
    if (report.platform.value_or("none") == "none") return {};
    std::string text =
        fmt::format("Guest of {}: {} of steal time ({}).", *report.platform,
                    time_text(report.steal_ns), format_figure(report.steal_pct, Unit::kPercent));
    if (!report.proxies) return '\n' + sentence(text, layout);
    text += report.proxies->events.rows.empty()
                ? " No exit proxies seen."
                : " Exits cannot be seen from inside; PROXY events usually cause one.";
    if (report.proxies->skipped_runs > 0)
        text +=
            fmt::format(" {} skipped.", plural(report.proxies->skipped_runs, "nested probe run"));
    // Every process has some, so a few rows are enough.
    const TextLayout brief{layout.width, std::min<std::size_t>(layout.top, 3)};
    return '\n' + charges_table(report.proxies->events, "PROXY", brief) +
           sentence(text + " Xen PV figures: unavailable.", layout);
}

std::string xen_text(const XenReport& xen, const TextLayout& layout) {
    Table table;
    table.add_column("XEN CAUSE", kName);
    for (const char* heading :
         {"TIMES", "HYPERCALLS", "EACH", "QUEUED", "EACH", "PTE-WRITES", "EACH"})
        table.add_column(heading, kNumber);
    const auto add = [&](const XenCause& cause, const char* indent) {
        const std::uint64_t ptes = cause.events[XEN_PTE_WRITE];
        table.add_row({indent + cause.name, count_text(cause.occurrences),
                       count_text(cause.hypercalls()), count_text(cause.each(cause.hypercalls())),
                       count_text(cause.operations), count_text(cause.each(cause.operations)),
                       count_text(ptes), count_text(cause.each(ptes))});
    };
    for (const XenCause& cause : xen.causes) add(cause, "");
    for (const XenCause& cause : first_rows(xen.syscalls, layout)) add(cause, "  ");
    const XenCounts& total = xen.total;
    const std::string summary = fmt::format(
        "Xen: at least {}: {} of {} operations on average, and {}. {}, {}. These are lower bounds: "
        "many hypercalls cannot be seen from a guest.",
        plural(total.hypercalls(), "hypercall"),
        plural(total.events[XEN_BATCH], "batch", "batches"),
        count_text(ratio(1, xen.batches.sums[SUM_AMOUNT], xen.batches.sums[SUM_COUNT])),
        plural(total.unbatched_pte_writes(), "unbatched PTE write"),
        plural(total.events[XEN_TLB_FLUSH], "TLB flush", "TLB flushes"),
        plural(total.events[XEN_DESCRIPTOR_WRITE], "descriptor write"));
    return '\n' + render(table, xen.syscalls, layout) + '\n' +
           charges_table(xen.operations, "XEN OPERATION", layout) + sentence(summary, layout);
}

std::string kvm_text(const KvmReport& kvm, const TextLayout& layout) {
    if (kvm.exits.count == 0) return {};
    Table reasons;
    reasons.add_column("VM EXIT", kName);
    for (const char* heading : {"COUNT", "WORK", "HALTED", "P50", "P99", "MAX"})
        reasons.add_column(heading, kNumber);
    for (const auto& [named, tally] : first_rows(kvm.exits.reasons, layout)) {
        const std::string spent =
            tally.time_cells().empty() ? "-" : time_text(tally.sums[SUM_SPENT_NS]);
        reasons.add_row({hypervisor_name(named), count_text(tally.sums[SUM_COUNT]),
                         is_halt(named) ? "-" : spent, is_halt(named) ? spent : "-",
                         time_text(tally.percentile_ns(0.5)), time_text(tally.percentile_ns(0.99)),
                         time_text(tally.percentile_ns(1))});
    }
    Table vcpus;
    vcpus.add_column("PID", kNumber);
    vcpus.add_column("COMMAND", kName);
    for (const char* heading : {"VCPU", "EXITS", "WORK", "HALTED"})
        vcpus.add_column(heading, kNumber);
    for (const VcpuRow& row : first_rows(kvm.vcpus, layout)) {
        vcpus.add_row({row.id.text(), row.comm, std::to_string(row.vcpu), count_text(row.count),
                       time_text(row.work_ns), time_text(row.halt_ns)});
    }
    std::vector<std::string> hypercalls;
    for (const auto& [named, count] : first_rows(kvm.hypercalls, layout)) {
        hypercalls.push_back(fmt::format("{} {} {}", format_exact(count), name_table_of(named),
                                         hypervisor_name(named)));
    }
    return '\n' + render(reasons, kvm.exits.reasons, layout) + '\n' +
           render(vcpus, kvm.vcpus, layout) +
           (hypercalls.empty() ? ""
                               : sentence("Hypercalls: " + join(hypercalls, "; ") + '.', layout));
}

}  // namespace

std::string hypervisor_text(const HypervisorReport& report, const TextLayout& layout) {
    std::string text;
    if (report.kvm) text += kvm_text(*report.kvm.data, layout);
    if (report.xen) text += xen_text(*report.xen.data, layout);
    return text + guest_text(report, layout);
}

}  // namespace systoll
