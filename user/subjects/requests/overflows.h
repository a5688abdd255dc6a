// Tells which of a listener's drops were for want of room.
//
// A socket also counts a repeated SYN as a drop, and with TCP_DEFER_ACCEPT every handshake. So its
// drops count only as far as ListenOverflows of its network namespace has grown with them.
#pragma once

#include <cstdint>

namespace systoll {

// Of that process's namespace, or of systoll's own if there is no such process.
std::uint64_t listen_overflows(std::uint32_t pid);

}  // namespace systoll
