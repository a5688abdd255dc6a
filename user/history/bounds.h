// Where a history should begin and end. A file that goes missing from its middle leaves a hole, but
// only this record shows one that goes from either end.
#pragma once

#include <optional>
#include <string>

#include "base/fd.h"
#include "history/label.h"

namespace systoll {

constexpr const char* kBoundsName = "systoll.bounds";

struct Bounds {
    Label oldest;  // moves before its file is deleted
    Label newest;  // moves after its entry is written
};

// Absent if the folder has none that can be read.
std::optional<Bounds> read_bounds(const std::string& folder);

class BoundsWriter {
public:
    // If it cannot be written, or there are no bounds, the folder is left with no record.
    void write(const Fd& folder, const std::optional<Bounds>& bounds);

private:
    Fd file_;
};

}  // namespace systoll
