// A run's throughput over time, in steps that are long enough to give a rate.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "core/workload.h"

namespace systoll {

// Times are from the start of the run.
class Series {
public:
    // `save` gets each point once it can no longer change.
    Series(std::uint64_t interval_ns, std::function<void(const SeriesPoint&)> save)
        : interval_ns_(interval_ns), save_(std::move(save)) {}

    // The next multiple of the interval that is over half an interval after the last point.
    [[nodiscard]] std::uint64_t due_ns() const;
    // `point` has the kernel's side. A step under half an interval joins the one before it.
    void add(SeriesPoint point, std::uint64_t end_ns, std::uint64_t ops_so_far);
    std::vector<SeriesPoint> finish();

private:
    [[nodiscard]] std::uint64_t last_ns() const {
        return points_.empty() ? 0 : points_.back().end_ns;
    }

    std::uint64_t interval_ns_;
    std::function<void(const SeriesPoint&)> save_;
    std::vector<SeriesPoint> points_;
    std::uint64_t ops_ = 0;
};

}  // namespace systoll
