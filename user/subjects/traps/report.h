// Interrupts and, inside a guest, events that usually exit to the hypervisor.
#pragma once

#include "subjects/charges.h"
#include "trap_abi.h"

namespace systoll {

struct InterruptSample : InRows {};

struct ProxySample {
    std::uint64_t skipped_runs = 0;

    void extend(const ProxySample& later) { skipped_runs += later.skipped_runs; }
};

void describe(auto& io, ProxySample& proxies) {
    io.field("skipped_runs", proxies.skipped_runs);
}

struct ProxyReport {
    Charges events;
    std::uint64_t skipped_runs = 0;
};

struct GuestReport {
    std::optional<std::string> platform;
    Figure steal_ns;
    Figure steal_pct;           // of every CPU
    std::string no_interrupts;  // why they were not counted
    Maybe<ProxyReport> proxies;

    [[nodiscard]] bool misses_interrupts() const {
        return no_interrupts.empty() && platform == "hyper-v";
    }
};

}  // namespace systoll
