#include <fmt/core.h>

#include "base/text.h"
#include "base/units.h"
#include "doctor/doctor.h"

namespace systoll {
namespace {

class Listing {
public:
    Listing(std::size_t width, std::size_t label_width)
        : width_(width), label_width_(label_width) {}

    void add(std::string_view label, std::string_view value) {
        text_ += wrap(pad_right(printable(label) + ' ', label_width_) + printable(value), width_,
                      label_width_);
    }
    void heading(std::string_view title) {
        text_ += fmt::format("{}{}\n", text_.empty() ? "" : "\n", title);
    }
    [[nodiscard]] const std::string& text() const { return text_; }

private:
    std::size_t width_;
    std::size_t label_width_;
    std::string text_;
};

std::string timed(double ns, std::string_view remark) {
    return fmt::format("{:>6}  {}", format_time(ns), remark);
}

void list_costs(Listing& list, const HostCosts& costs) {
    const Spread& crossing = costs.crossing_ns;
    list.heading("Cost of one call");
    list.add("  crossing", timed(crossing.median, fmt::format("a null syscall; p10 {}, p90 {}",
                                                              format_time(crossing.low),
                                                              format_time(crossing.high))));
    if (costs.split) {
        const double share = costs.split->share_in();
        list.add("    way in",
                 timed(crossing.median * share, "estimated from the split of a traced call"));
        list.add("    way out", timed(crossing.median * (1 - share), "likewise"));
    }
    list.add("  seccomp filter",
             costs.seccomp_ns
                 ? timed(*costs.seccomp_ns, "more, for the smallest filter that must run")
                 : "unknown: a filter cannot be installed");
    list.add("  clock, library",
             timed(costs.clock_vdso_ns, !costs.vdso_serves_clock ? "clock_gettime"
                                        : *costs.vdso_serves_clock
                                            ? "served by the vDSO"
                                            : "a real syscall: the vDSO cannot serve it"));
    list.add("  clock, syscall",
             timed(costs.clock_syscall_ns, "the same call forced into the kernel"));
}

void list_traps(Listing& list, const HostCosts& costs) {
    list.heading("Cost of the other crossings");
    list.add("  minor fault", costs.minor_fault_ns
                                  ? timed(*costs.minor_fault_ns, "with the zeroing of a page")
                                  : "unknown: no memory to try");
    list.add("  context switch",
             costs.switch_ns ? timed(*costs.switch_ns, "between two processes, with the wake-up")
                             : "unknown: cannot start a process on this CPU");
    if (costs.vm_exit_ns) list.add("  VM exit", timed(*costs.vm_exit_ns, "one forced by CPUID"));
}

void list_probes(Listing& list, const HostCosts& costs) {
    list.heading("Added by systoll while it traces");
    if (!costs.probes) {
        list.add("  not measured", costs.why_no_probes);
        return;
    }
    list.add("  to a target", timed(costs.probes->probe_ns, "a call"));
    list.add("  to any other", timed(costs.probes->bystander_ns, "a call"));
    list.add("  a traced call", costs.split
                                    ? fmt::format("{} in, {} between the probes, {} out",
                                                  format_time(costs.split->before_ns),
                                                  format_time(costs.split->between_ns),
                                                  format_time(costs.split->after_ns))
                                    : "cannot be split: systoll's clock is not the kernel's");
    if (costs.probes->other_tracer)
        list.add("  warning",
                 "another syscall tracer is attached; every figure above includes its cost");
}

void list_host(Listing& list, const Host& host) {
    list.heading("Host");
    list.add("  kernel", host.kernel);
    list.add("  CPU", host.cpu.value_or("unknown"));
    list.add("  hypervisor", host.hypervisor.value_or("unknown"));
    list.add("  clocksource", host.clocksource.value_or("unknown"));
    list.add("  PTI", !host.pti ? "unknown" : *host.pti ? "on" : "off");
    list.add("  seccomp", host.seccomp ? "systoll runs under a filter, which crossing includes"
                                       : "no filter on systoll");
    list.heading("Mitigations");
    std::vector<std::string> unaffected;
    for (const auto& [name, state] : host.mitigations) {
        if (state == "Not affected") {
            unaffected.push_back(name);
        } else {
            list.add("  " + name, state);
        }
    }
    if (!unaffected.empty()) list.add("  not affected by", join(unaffected, ", "));
    if (host.mitigations.empty()) list.add("  unknown", "sysfs does not list them");
}

}  // namespace

std::string calibration_text(const Host& host, const HostCosts& costs, std::size_t width) {
    Listing list(width, 24);
    list_costs(list, costs);
    list_traps(list, costs);
    list_probes(list, costs);
    list_host(list, host);
    return list.text();
}

std::string checks_text(const std::vector<Check>& checks, std::size_t width) {
    Listing list(width, 21);
    for (const Check& check : checks) {
        list.add(fmt::format("{:<5} {}",
                             check.passed     ? "ok"
                             : check.required ? "FAIL"
                                              : "note",
                             check.name),
                 check.finding);
        if (!check.passed && !check.remedy.empty()) list.add("", "remedy: " + check.remedy);
    }
    list.heading(can_trace(checks)
                     ? "systoll can trace here."
                     : "systoll cannot trace here. calibrate and gen --no-trace still work.");
    return list.text();
}

}  // namespace systoll
