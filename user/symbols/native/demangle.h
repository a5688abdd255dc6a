// Turns a C++ or Rust symbol into the name that its source has.
#pragma once

#include <string>

namespace systoll {

// Rust's has no hash. Any other symbol stays as it is.
std::string demangled(const std::string& symbol);

}  // namespace systoll
