#include "gen/series.h"

#include <utility>

namespace systoll {

std::uint64_t Series::due_ns() const {
    return ((last_ns() + interval_ns_ / 2) / interval_ns_ + 1) * interval_ns_;
}

void Series::add(SeriesPoint point, std::uint64_t end_ns, std::uint64_t ops_so_far) {
    point.end_ns = end_ns;
    point.duration_ns = end_ns - last_ns();
    point.ops = ops_so_far - std::exchange(ops_, ops_so_far);
    if (!points_.empty() && point.duration_ns < interval_ns_ / 2) {
        points_.back() = condense({points_.back(), point}, 1).front();
        return;
    }
    if (!points_.empty()) save_(points_.back());
    points_.push_back(point);
}

std::vector<SeriesPoint> Series::finish() {
    if (!points_.empty()) save_(points_.back());
    return std::move(points_);
}

}  // namespace systoll
