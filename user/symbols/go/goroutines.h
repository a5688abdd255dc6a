// Where a Go program's goroutines are parked. They wait without their threads, so no sample meets
// them.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/profile.h"
#include "symbols/process_memory.h"

namespace systoll {

// The name under which a CodeFile exports the runtime's list of them.
constexpr const char* kGoroutineList = "runtime.allgs";

using AddFrames = std::function<void(std::uint64_t address, std::vector<FrameRef>& frames)>;

// Those that wait for each other in the program's own code, the likeliest to be stuck first. Past a
// few of a kind, their numbers are estimates.
std::vector<ParkedGoroutines> find_parked_goroutines(const ProcessMemory& memory,
                                                     std::uint64_t list,
                                                     const AddFrames& add_frames);

}  // namespace systoll
