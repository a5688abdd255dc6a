// The profile for other tools.
#pragma once

#include <string>

#include "account/code.h"

namespace systoll {

// Of the active time, in nanoseconds.
std::string folded_profile(const CodeLeaves& code);
// Gzipped. It opens on the active time, and has each state's too.
std::string pprof_profile(const CodeLeaves& code, std::uint64_t duration_ns);

}  // namespace systoll
