// How many threads the kernel's tables need room for. They cannot grow once they are loaded.
#pragma once

#include <cstdint>
#include <optional>

#include "trace/targets.h"

namespace systoll {

constexpr std::uint32_t kMostThreads = 1'000'000;  // that --max-threads takes

std::uint32_t threads_on_host();
// The default of --max-threads.
std::uint32_t room_for_threads(const Targets& targets);
// If the targets have started so many threads since that `room` may not last, a room that should.
std::optional<std::uint32_t> room_after_growth(const Targets& targets, std::size_t room);

}  // namespace systoll
