// The hypervisor parts of an Interval.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/costs.h"

namespace systoll {

struct NamedCount {
    std::string name;
    std::uint64_t count = 0;
};

// How often one process caused one thing in one place.
struct Charge : NamedCount {
    TaskId id;
    std::string comm;
    std::string place;  // a syscall, or what stands for none
};

// Both lists have the most frequent first.
struct Charges {
    std::vector<NamedCount> totals;
    std::vector<Charge> rows;
};

struct ProxyReport {
    Charges events;
    std::uint64_t skipped_runs = 0;
};

struct XenCounts {
    std::uint64_t operations = 0;  // queued for a multicall
    std::array<std::uint64_t, XEN_EVENTS> events{};

    [[nodiscard]] std::uint64_t unbatched_pte_writes() const;
    // A lower bound: many hypercalls pass no tracepoint.
    [[nodiscard]] std::uint64_t hypercalls() const {
        return events[XEN_BATCH] + unbatched_pte_writes();
    }
};

struct XenCause : XenCounts {
    std::string name;  // context_switch, page_fault, or a syscall
    std::uint64_t occurrences = 0;

    [[nodiscard]] Figure each(std::uint64_t count) const { return ratio(1, count, occurrences); }
};

struct XenReport {
    XenCounts total;
    Charges operations;
    Charges events;
    Tally batches;
    // Context switches, page faults and all syscalls together; then each syscall.
    std::vector<XenCause> causes;
    std::vector<XenCause> syscalls;
};

struct ExitRow {
    std::uint32_t named = 0;
    Tally tally;
};

struct Exits {
    std::vector<ExitRow> reasons;  // the most frequent first
    std::uint64_t count = 0;
    std::uint64_t work_ns = 0;
    std::uint64_t halt_ns = 0;
};

struct VcpuRow : Exits {
    TaskId id;
    std::string comm;
    std::uint32_t vcpu = 0;
};

struct HypercallRow {
    std::uint32_t named = 0;
    std::uint64_t count = 0;
};

struct KvmReport {
    Exits exits;
    std::vector<VcpuRow> vcpus;
    std::vector<HypercallRow> hypercalls;
};

struct HypervisorReport {
    std::optional<std::string> platform;
    Figure steal_ns;
    Figure steal_pct;  // of every CPU
    Subject<ProxyReport> proxies;
    Subject<XenReport> xen;
    Subject<KvmReport> kvm;
};

HypervisorReport report_hypervisor(const Sample& sample);

}  // namespace systoll
