// Turns a C++ or Rust symbol into the name that its source has.
#pragma once

#include <string>

namespace systoll {

// With no parameters, hash or compiler's suffix. Any other symbol stays as it is.
std::string demangled(const std::string& symbol);

}  // namespace systoll
