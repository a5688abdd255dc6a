#include "bench.h"

#include <fmt/core.h>

#include <limits>
#include <numeric>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"

namespace systoll::bench {
namespace {

Benchmarks& registry() {
    static Benchmarks all;
    return all;
}

std::string spread_text(const Measurement& measured, int digits) {
    if (measured.samples == 1 || !measured.spread) return "";
    return fmt::format("{:.{}f}..{:.{}f}", measured.spread->low, digits, measured.spread->high,
                       digits);
}

}  // namespace

Measurement::Measurement(const Series& rounds) : samples(rounds.size()) {
    if (rounds.empty()) throw Error("a figure has no samples");
    spread = spread_of(rounds);
    value = spread->median;
}

Measurement mean_of(const Series& series) {
    return {std::reduce(series.begin(), series.end()) / static_cast<double>(series.size()),
            series.size()};
}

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

std::string Session::keep(std::string_view label, std::string_view unit,
                          const Measurement& measured) {
    const int digits = unit == "ns" || unit == "ms" || unit == "/s" ? 0 : 2;
    const std::string value = fmt::format("{:.{}f} {}", measured.value, digits, unit);
    results_.push_back({std::string(label), std::string(trim(value)), spread_text(measured, digits),
                        measured.samples});
    const Result& result = results_.back();
    return fmt::format("  {:<50}{:>11}  {:<17} n={:<4}", label, result.value, result.spread,
                       result.samples);
}

void Session::show(std::string_view label, std::string_view unit, const Measurement& measured) {
    fmt::print("{}\n", keep(label, unit, measured));
}

void Session::judge(std::string_view label, std::string_view unit, const Measurement& measured,
                    const Target& target) {
    const bool met = measured.value >= target.low && measured.value <= target.high;
    if (!met) ++misses_;
    fmt::print("{}{:<8} {}\n", keep(label, unit, measured), target.text, met ? "met" : "MISSED");
}

Benchmark::Benchmark(std::string_view name, std::string_view summary, std::string_view method,
                     void (*run)(Session&))
    : name(name), summary(summary), method(method), run(run) {
    registry().push_back(this);
}

const Benchmarks& benchmarks() {
    return registry();
}

bool run_all(const Benchmarks& chosen, bool quick, const Publish& publish) {
    int misses = 0;
    int failures = 0;
    fmt::print("Columns: median, its 10th to 90th percentile, number of samples, target.\n");
    for (const Benchmark* each : chosen) {
        fmt::print("\n{}: {}\n", each->name, each->summary);
        Session session(quick);
        try {
            each->run(session);
            publish(*each, session.results());
        } catch (const std::exception& error) {
            fmt::print("  FAILED: {}\n", error.what());
            ++failures;
        }
        misses += session.misses();
    }
    fmt::print("\n{} missed, {} failed to run\n", misses, failures);
    return misses + failures == 0;
}

}  // namespace systoll::bench
