// kswapd's work, and the stalls of tasks that had to wait for memory.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "core/costs.h"
#include "kswapd_abi.h"
#include "reclaim_abi.h"

namespace systoll {

struct KswapdSample {
    std::uint32_t node = 0;
    std::uint64_t wakeups = 0;
    std::uint64_t cpu_ns = 0;
    std::uint64_t probe_ns = 0;  // of cpu_ns
    std::uint64_t evicted_pages = 0;

    KswapdSample& operator+=(const KswapdSample& other) {
        wakeups += other.wakeups;
        cpu_ns += other.cpu_ns;
        probe_ns += other.probe_ns;
        evicted_pages += other.evicted_pages;
        return *this;
    }
};

struct ReclaimSample {
    std::vector<KswapdSample> nodes;  // those that have been seen to work
    std::array<std::uint64_t, STALL_CAUSES> host_stalls{};
    std::array<std::uint64_t, STALL_CAUSES> host_stall_ns{};

    void extend(const ReclaimSample& later);
    [[nodiscard]] std::uint64_t kswapd_cpu_ns() const;
};

void describe(auto& io, KswapdSample& kswapd) {
    io.field("node", kswapd.node);
    io.field("wakeups", kswapd.wakeups);
    io.field("cpu_ns", kswapd.cpu_ns);
    io.field("probe_ns", kswapd.probe_ns);
    io.field("evicted_pages", kswapd.evicted_pages);
}

void describe(auto& io, ReclaimSample& reclaim) {
    io.field("nodes", reclaim.nodes);
    io.field("host_stalls", reclaim.host_stalls);
    io.field("host_stall_ns", reclaim.host_stall_ns);
}

struct KswapdRow : KswapdSample {
    Figure core_pct;
};

// The stalls of one cause in one syscall of one process.
struct StallRow {
    TaskId id;
    std::string comm;
    stall_cause cause = STALL_DIRECT;
    Call call = CALL_NONE;
    Tally tally;
};

struct StallTotal {
    std::uint64_t count = 0;
    std::uint64_t ns = 0;
};

struct StallCause {
    stall_cause cause = STALL_DIRECT;
    Tally targets;
    StallTotal host;
};

struct ReclaimReport {
    std::vector<KswapdRow> nodes;
    KswapdRow kswapd;          // all nodes together
    Figure kswapd_ns_per_gib;  // of pages added on the host
    bool knows_pages = false;  // the page cache was traced too
    StallTotal targets;
    StallTotal host;
    std::vector<StallCause> causes;
    std::vector<StallRow> stalls;  // the longest in total first
};

// The Sample must have the subject. `added_bytes` is what entered the host's page cache.
ReclaimReport report_reclaim(const Sample& sample, Figure added_bytes);

std::string_view stall_cause_name(stall_cause cause);
// The syscall's label, or "page_fault".
std::string stall_place(Call call);

}  // namespace systoll
