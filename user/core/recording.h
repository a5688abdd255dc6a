// What a recording says about itself.
#pragma once

#include <cstdint>
#include <string>

#include "core/host.h"

namespace systoll {

struct RecordingHeader {
    std::uint64_t started_unix_s = 0;
    Host host;
    std::string program;  // that was launched, without its arguments; empty if none was
    bool by_thread = false;
};

// How a launched command ended.
struct Ending {
    std::uint32_t status = 0;
    bool cut_short = false;  // the trace ended before it did
};

}  // namespace systoll
