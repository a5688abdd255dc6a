// Task clock, cycles and instructions of some processes and all that they start.
#pragma once

#include <sys/types.h>

#include <array>
#include <vector>

#include "base/fd.h"
#include "core/sample.h"

namespace systoll {

class PerfCounters {
public:
    // A counter that cannot be had is left out, with the reason.
    // perf's task clock slows every context switch, so callers that know the CPU time do without.
    PerfCounters(const std::vector<pid_t>& pids, bool from_exec, bool with_task_clock);

    // The growth since the last time.
    PerfCounts take();

private:
    struct Counter {
        std::vector<Fd> fds;  // one for each process; none if unavailable
        double seen = 0;
    };

    static std::optional<double> take(Counter& counter);

    std::array<Counter, 3> counters_;
    std::string unavailable_;
};

}  // namespace systoll
