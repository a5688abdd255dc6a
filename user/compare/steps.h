// Finds when a program's cost stepped, in a long span of a history.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "base/time_range.h"
#include "core/sample.h"
#include "core/span.h"

namespace systoll {

// Each program's active time and requests, Sample by Sample.
class CostSeries {
public:
    struct Point {
        UnixRange range;
        double seconds = 0;
        double ns = 0;
        double requests = 0;
    };

    void add(const Sample& sample, std::uint64_t to_unix_ns);
    // The largest first. `read_finer` gives the same programs in a shorter span, in more detail.
    [[nodiscard]] std::vector<CostStep> steps(
        const std::function<CostSeries(UnixRange)>& read_finer) const;

private:
    std::map<std::string, std::vector<Point>> programs_;
};

}  // namespace systoll
