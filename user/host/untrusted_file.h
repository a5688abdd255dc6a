// Reading a path that any user may control, and so may have made a FIFO, a device or endless.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/fd.h"

namespace systoll {

// Absent unless it is a regular file, and nothing is opened until that is known. The last part of
// the path may be a link only if `follow`.
Fd open_regular(const std::string& path, bool follow = false);
// As much as the file holds now. Absent if that is over the limit.
std::optional<std::string> read_regular(const Fd& file, std::uint64_t most_bytes);

}  // namespace systoll
