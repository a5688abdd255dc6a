// What a benchmark needs from the driver. To add one, write a file that defines a Benchmark.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/quantile.h"

namespace systoll::bench {

// One value for each round.
using Series = std::vector<double>;

// Bounds on the median of a series.
struct Target {
    double low;
    double high;
    std::string text;
};

Target at_most(double limit);
Target at_least(double limit);
// For a ratio that should be 1.
Target within_percent(double percent);

class Session {
public:
    explicit Session(bool quick) : quick_(quick) {}

    // Calls `round` until the time is spent, and at least three times. A quick session calls it
    // once.
    void repeat(std::uint64_t budget_ns, const std::function<void()>& round) const;
    void repeat_times(int times, const std::function<void()>& round) const;

    static void show(std::string_view label, std::string_view unit, const Series& series);
    void judge(std::string_view label, std::string_view unit, const Series& series,
               const Target& target);

    [[nodiscard]] int misses() const { return misses_; }

private:
    bool quick_;
    int misses_ = 0;
};

// Registers itself with the driver, so it must be a global.
struct Benchmark {
    Benchmark(std::string_view name, std::string_view summary, void (*run)(Session&));

    std::string_view name;
    std::string_view summary;
    void (*run)(Session&);
};

const std::vector<const Benchmark*>& benchmarks();

}  // namespace systoll::bench
