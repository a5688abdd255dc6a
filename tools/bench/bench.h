// What a benchmark needs from the driver. To add one, write a file that defines a Benchmark.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/quantile.h"

namespace systoll::bench {

// One value for each round.
using Series = std::vector<double>;

// A value, and what it rests on.
struct Measurement {
    // The median of the rounds. Throws if there are none.
    Measurement(const Series& rounds);
    // One value that was computed from all the samples, such as a share or a maximum.
    Measurement(double value, std::size_t samples) : value(value), samples(samples) {}

    double value = 0;
    std::size_t samples;
    std::optional<Spread> spread;
};

inline Measurement once(double value) {
    return {value, 1};
}

Measurement mean_of(const Series& series);

// A measurement in words, the same for the terminal and for the page.
struct Result {
    std::string label;
    std::string value;
    std::string spread;
    std::size_t samples;
};

// Bounds on a measurement's value.
struct Target {
    double low;
    double high;
    std::string text;
};

Target at_most(double limit);
Target at_least(double limit);
// For a ratio that should be 1.
Target within_percent(double percent);

// One run of one benchmark.
class Session {
public:
    explicit Session(bool quick) : quick_(quick) {}

    [[nodiscard]] bool is_quick() const { return quick_; }
    // Calls `round` until the time is spent, and at least three times. A quick session calls it
    // once.
    void repeat(std::uint64_t budget_ns, const std::function<void()>& round) const;
    void repeat_times(int times, const std::function<void()>& round) const;

    // Both print a figure and keep it for the page. The target is only printed.
    void show(std::string_view label, std::string_view unit, const Measurement& measured);
    void judge(std::string_view label, std::string_view unit, const Measurement& measured,
               const Target& target);

    [[nodiscard]] const std::vector<Result>& results() const { return results_; }
    [[nodiscard]] int misses() const { return misses_; }

private:
    // Returns the terminal's line.
    std::string keep(std::string_view label, std::string_view unit, const Measurement& measured);

    bool quick_;
    std::vector<Result> results_;
    int misses_ = 0;
};

// Registers itself with the driver, so it must be a global.
struct Benchmark {
    Benchmark(std::string_view name, std::string_view summary, std::string_view method,
              void (*run)(Session&));

    std::string_view name;
    std::string_view summary;
    std::string_view method;  // a paragraph of Markdown for its section of docs/figures.md
    void (*run)(Session&);
};

using Benchmarks = std::vector<const Benchmark*>;

const Benchmarks& benchmarks();

// Gets the results of a benchmark that ran to its end.
using Publish = std::function<void(const Benchmark&, const std::vector<Result>&)>;

// One benchmark's failure does not stop the others. True if all ran and met their targets.
bool run_all(const Benchmarks& chosen, bool quick, const Publish& publish);

}  // namespace systoll::bench
