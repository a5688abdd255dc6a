#include "bench.h"

#include <fmt/core.h>

#include <limits>

#include "base/clock.h"

namespace systoll::bench {
namespace {

std::vector<const Benchmark*>& registry() {
    static std::vector<const Benchmark*> all;
    return all;
}

std::string describe(std::string_view label, std::string_view unit, const Series& series) {
    const Spread spread = spread_of(series);
    const int digits = unit == "ns" || unit == "ms" ? 0 : 2;
    const std::string range =
        fmt::format("{:.{}f}..{:.{}f}", spread.low, digits, spread.high, digits);
    return fmt::format("  {:<28}{:>7.{}f} {:<4}{:<13} n={:<4}", label, spread.median, digits, unit,
                       range, series.size());
}

}  // namespace

Target at_most(double limit) {
    return {std::numeric_limits<double>::lowest(), limit, fmt::format("<= {:.4g}", limit)};
}

Target at_least(double limit) {
    return {limit, std::numeric_limits<double>::max(), fmt::format(">= {}", limit)};
}

Target within_percent(double percent) {
    return {1 - percent / 100, 1 + percent / 100, fmt::format("1 +-{}%", percent)};
}

void Session::repeat(std::uint64_t budget_ns, const std::function<void()>& round) const {
    const std::uint64_t deadline = now_ns() + budget_ns;
    round();
    for (int done = 1; !quick_ && (done < 3 || now_ns() < deadline); ++done) round();
}

void Session::repeat_times(int times, const std::function<void()>& round) const {
    for (int done = 0; done < (quick_ ? 1 : times); ++done) round();
}

void Session::show(std::string_view label, std::string_view unit, const Series& series) {
    fmt::print("{}\n", describe(label, unit, series));
}

void Session::judge(std::string_view label, std::string_view unit, const Series& series,
                    const Target& target) {
    const double figure = median(series);
    const bool met = figure >= target.low && figure <= target.high;
    if (!met) ++misses_;
    fmt::print("{}{:<8} {}\n", describe(label, unit, series), target.text, met ? "met" : "MISSED");
}

Benchmark::Benchmark(std::string_view name, std::string_view summary, void (*run)(Session&))
    : name(name), summary(summary), run(run) {
    registry().push_back(this);
}

const std::vector<const Benchmark*>& benchmarks() {
    return registry();
}

}  // namespace systoll::bench
