// Finds /tmp/perf-PID.map, in which a JIT compiler lists its functions. Any user can make a file of
// that name, so it counts only if it belongs to the process's user or to root.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <set>
#include <string>

#include "base/fd.h"

namespace systoll {

class PerfMapFile {
public:
    // Notes whose the process is, which cannot be learned once it has gone.
    explicit PerfMapFile(std::uint32_t pid);

    // Empty while there is no map, or none to trust.
    std::string read();

private:
    void note_owners();
    void find();

    std::uint32_t pid_;
    std::string inner_pid_;  // as the process sees it
    std::set<uid_t> owners_{0};
    Fd file_;
    bool has_warned_ = false;
};

}  // namespace systoll
