// What is known of a host.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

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
