// Samples made by hand.
#pragma once

#include "core/sample.h"

namespace systoll {

constexpr std::uint64_t kCrossingNs = 200;
constexpr std::uint64_t kInnerNs = 100;
constexpr std::uint64_t kProbeNs = 300;
constexpr std::uint64_t kPageBytes = 4096;

// x86-64's numbers.
constexpr Call kRead = 0;
constexpr Call kGetppid = 110;
constexpr Call kExitGroup = 231;
constexpr Call kEpollWait = 232;
constexpr Call kOpenat = 257;

// Calls whose whole cost is `cost_ns` each, of which `wait_ns` is waiting.
inline Tally timed_calls(std::uint64_t calls, std::uint64_t cost_ns, std::uint64_t wait_ns = 0) {
    Tally tally;
    tally.sums[SUM_COUNT] = calls;
    tally.sums[SUM_SPENT_NS] = calls * (cost_ns + kInnerNs - kCrossingNs - wait_ns);
    tally.sums[SUM_BLOCKED_NS] = calls * wait_ns;
    tally.sums[SUM_CROSSING_NS] = calls * kCrossingNs;
    tally.sums[SUM_INNER_NS] = calls * kInnerNs;
    tally.sums[SUM_PROBE_NS] = calls * kProbeNs;
    tally.max_ns = cost_ns;
    tally.cells = {{CELL_TIME + time_bucket(cost_ns), calls}};
    return tally;
}

inline ProcessSample& add_process(Sample& sample, std::uint32_t pid, const std::string& comm,
                                  std::uint64_t cpu_ns = 0) {
    sample.duration_ns = 2'000'000'000;
    sample.page_bytes = kPageBytes;
    ProcessSample& process = sample.processes[{pid, 1}];
    process.comm = comm;
    process.usage[USAGE_CPU_NS] = cpu_ns;
    return process;
}

}  // namespace systoll
