// The hypervisor view.
#include <fmt/core.h>

#include "model/hypervisor_names.h"
#include "top/listing.h"

namespace systoll {
namespace {

using enum Field::Kind;

constexpr Field kCount{"COUNT", "How often it happened."};
constexpr Field kWork{"WORK", "Time that the host spent handling exits.", kFigure, Unit::kTime};
constexpr Field kHalted{"HALTED", "Time that the guest was idle.", kFigure, Unit::kTime};

Listing list_guest(const Interval& interval, const Place& place) {
    const HypervisorReport& report = interval.hypervisor;
    Listing listing;
    listing.fields = {
        pid_field(),
        command_field(),
        {"EVENT", "A Xen operation, or a proxy: something that usually causes a VM exit.", kName},
        {"IN", "The syscall, fault or context switch that caused it.", kName},
        kCount,
        {"PER-S", "How often each second."}};
    const auto add = [&](const Charges& charges) {
        for (const Charge& row : charges.rows) {
            Place inside = place;
            inside.process = row.id;
            listing.rows.push_back({key_of(row.id) + row.name + row.place,
                                    {row.id.text(), row.comm, row.name, row.place},
                                    nullptr,
                                    {row.count, ratio(1e9, row.count, interval.duration_ns)},
                                    inside});
        }
    };
    if (report.proxies) add(report.proxies->events);
    if (report.xen) {
        add(report.xen->operations);
        add(report.xen->events);
    }
    if (!report.proxies && !report.xen) {
        listing.when_empty = "Unavailable: " + report.proxies.unavailable + '.';
        return listing;
    }
    listing.note = fmt::format(
        "Guest of {}; steal {}; {}", report.platform.value_or("?"),
        format_figure(report.steal_pct, Unit::kPercent),
        report.xen ? "counts are lower bounds" : "exits cannot be seen, so these are proxies");
    return listing;
}

void list_exits(Listing& listing, const KvmReport& kvm) {
    listing.fields = {{"EXIT", "Why the guest left, or the hypercall that it made.", kName},
                      kCount,
                      kWork,
                      kHalted,
                      {"P50", "The median exit.", kFigure, Unit::kTime},
                      {"P99", "The time that 99 exits in 100 stay under.", kFigure, Unit::kTime}};
    for (const auto& [named, tally] : kvm.exits.reasons) {
        const Figure spent = tally.sums[SUM_SPENT_NS];
        listing.rows.push_back({std::to_string(named),
                                {hypervisor_name(named)},
                                nullptr,
                                {tally.sums[SUM_COUNT], is_halt(named) ? std::nullopt : spent,
                                 is_halt(named) ? spent : std::nullopt, tally.percentile_ns(0.5),
                                 tally.percentile_ns(0.99)}});
    }
    for (const auto& [named, count] : kvm.hypercalls) {
        listing.rows.push_back(
            {std::to_string(named),
             {fmt::format("{} hypercall {}", name_table_of(named), hypervisor_name(named))},
             nullptr,
             {count, std::nullopt, std::nullopt, std::nullopt, std::nullopt}});
    }
}

void list_vcpus(Listing& listing, const KvmReport& kvm) {
    listing.fields = {pid_field(), command_field(), {"VCPU", "The guest's processor.", kId},
                      kCount,      kWork,           kHalted};
    for (const VcpuRow& row : kvm.vcpus) {
        listing.rows.push_back({key_of(row.id) + std::to_string(row.vcpu),
                                {row.id.text(), row.comm, std::to_string(row.vcpu)},
                                nullptr,
                                {row.count, row.work_ns, row.halt_ns}});
    }
}

}  // namespace

Listing list_hypervisor(const Interval& interval, const Place& place) {
    const Subject<KvmReport>& kvm = interval.hypervisor.kvm;
    Listing listing;
    if (place.group == 0) {
        listing = list_guest(interval, place);
        if (kvm) listing.when_empty += " Press g for this host's VM exits.";
    } else if (!kvm) {
        listing.when_empty = "Unavailable: " + kvm.unavailable + '.';
    } else {
        (place.group == 1 ? list_exits : list_vcpus)(listing, *kvm.data);
    }
    listing.sort = kCount.heading;
    return listing;
}

}  // namespace systoll
