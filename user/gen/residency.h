// Puts a file's first `bytes` in or out of the page cache, and checks.
#pragma once

#include <cstdint>
#include <optional>

#include "gen/io_file.h"

namespace systoll {

void make_cold(const IoFile& file, const Progress& progress);
void make_warm(const IoFile& file, std::uint64_t bytes, const Progress& progress);
// Unknown for a file that the caller neither owns nor may write: mincore then claims every page.
std::optional<std::uint64_t> resident_pages(const IoFile& file, std::uint64_t bytes);

}  // namespace systoll
