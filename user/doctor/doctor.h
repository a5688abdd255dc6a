// What `calibrate` and `doctor` find out about a host, and how they say it.
#pragma once

#include <string>
#include <vector>

#include "base/quantile.h"
#include "core/host.h"
#include "core/sample.h"

namespace systoll {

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

// Takes about a second. What needs BPF is left out, with the reason, where BPF is not to be had.
HostCosts measure_host();

// Adds the costs of a minor fault, a context switch and a forced exit.
void measure_traps(HostCosts& costs);

// The requirements, a trial of the probes, and what affects the figures.
std::vector<Check> examine_host();

std::string calibration_text(const Host& host, const HostCosts& costs, std::size_t width);
std::string checks_text(const std::vector<Check>& checks, std::size_t width);
std::string calibration_json(const Host& host, const HostCosts& costs);
std::string checks_json(const std::vector<Check>& checks);

}  // namespace systoll
