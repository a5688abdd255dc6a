// What `calibrate` and `doctor` find out about a host.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/quantile.h"
#include "model/sample.h"

namespace systoll {

struct Host {
    std::string kernel;
    std::optional<std::string> cpu;
    std::optional<bool> pti;
    std::optional<std::string> clocksource;
    std::optional<std::string> hypervisor;  // "none" on bare metal
    bool seccomp = false;                   // systoll itself runs under a filter
    std::vector<std::pair<std::string, std::string>> mitigations;
    std::string boot_id;
    std::uint64_t cpus = 0;
    std::uint64_t page_bytes = 0;
};

// A traced null call, cut at the probes' two clock reads.
struct CallSplit {
    double before_ns = 0;
    double between_ns = 0;
    double after_ns = 0;

    [[nodiscard]] double share_in() const { return before_ns / (before_ns + after_ns); }
};

struct HostCosts {
    Spread crossing_ns;
    std::optional<double> seccomp_ns;
    double clock_vdso_ns = 0;
    double clock_syscall_ns = 0;
    std::optional<bool> vdso_serves_clock;
    std::optional<double> minor_fault_ns;
    std::optional<double> switch_ns;
    std::optional<double> vm_exit_ns;  // only in a guest on x86
    std::optional<Calibration> probes;
    std::optional<CallSplit> split;
    std::string why_no_probes;
};

struct Check {
    std::string name;
    bool required = false;  // tracing cannot work without it
    bool passed = false;
    std::string finding;
    std::string remedy;
};

inline bool can_trace(const std::vector<Check>& checks) {
    return std::ranges::all_of(checks,
                               [](const Check& check) { return check.passed || !check.required; });
}

}  // namespace systoll
