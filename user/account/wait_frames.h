// What a sleeping thread's stack says that it waits for. Each runtime has a table of its frames.
#pragma once

#include "core/profile.h"

namespace systoll {

enum class Purpose : std::uint8_t {
    kUnknown,
    kCondition,  // to be told to go on: idle, unless it has a request in hand
    kWork,       // it is in a pool, or is the runtime's own
    kThread,     // to end
    kLock,
    kGil,
    kPause,  // to end: the runtime has stopped its threads
};

Purpose purpose_of(const CallStack& stack);

}  // namespace systoll
