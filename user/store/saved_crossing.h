#pragma once

#include <string>

namespace systoll {

// The crossing cost in the JSON of `calibrate` or `stat`, or in a recording. Throws.
double saved_crossing_ns(const std::string& path);

}  // namespace systoll
