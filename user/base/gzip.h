#pragma once

#include <string>

namespace systoll {

// zlib's largest window, with a gzip header.
constexpr int kGzipWindow = 15 + 16;

std::string gzip(const std::string& text);

}  // namespace systoll
