// The hypercalls of a Xen PV guest.
#pragma once

#include <array>

#include "subjects/charges.h"
#include "xen_abi.h"

namespace systoll {

struct XenSample : InRows {};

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

XenReport report_xen(const Sample& sample);

}  // namespace systoll
