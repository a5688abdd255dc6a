#pragma once

#include <cstdint>
#include <string>

#include "base/fd.h"

namespace systoll {

// A file full of data that has no name, so that it goes away however systoll ends.
Fd make_scratch_file(const std::string& directory, std::uint64_t bytes);

}  // namespace systoll
