#include "compare/steps.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "base/quantile.h"
#include "base/text.h"
#include "compare/matching.h"
#include "diagnose/thresholds.h"
#include "subjects/requests/sample.h"

namespace systoll {
namespace {

using Point = CostSeries::Point;

// Each takes a second reading of the history.
constexpr std::size_t kMostCandidates = 5;
// On each side of a step.
constexpr std::size_t kLevelPoints = 3;
// A step is at least this factor, and this many times the usual change from point to point.
constexpr double kLeastStep = 1.1;
constexpr double kTimesTheNoise = 4;
// With fewer, one step would pass for a part of the daily rhythm.
constexpr std::uint64_t kRhythmNs = 3 * kDay;

struct Candidate {
    CostStep step;
    UnixRange around;
    double size = 0;  // in standard terms: ns a second
    bool follows_load = false;
};

// Takes out the mean of each hour of the day.
void remove_rhythm(std::span<const Point> points, std::vector<double>& logs) {
    if (points.back().range.to_ns < points.front().range.from_ns + kRhythmNs) return;
    std::array<std::pair<double, double>, kDay / kHour> hours{};
    const auto hour_of = [&](std::size_t i) -> auto& {
        return hours.at(std::midpoint(points[i].range.from_ns, points[i].range.to_ns) % kDay /
                        kHour);
    };
    for (std::size_t i = 0; i < points.size(); i++) {
        hour_of(i).first += logs[i] * points[i].seconds;
        hour_of(i).second += points[i].seconds;
    }
    for (std::size_t i = 0; i < points.size(); i++) logs[i] -= hour_of(i).first / hour_of(i).second;
}

double cost_of(std::span<const Point> points, bool is_by_request) {
    double ns = 0;
    double basis = 0;
    for (const Point& point : points) {
        ns += point.ns;
        basis += is_by_request ? point.requests : point.seconds;
    }
    return ns / basis;
}

// The step may fall within the point at `at`, so that one is in neither level.
std::vector<Candidate> candidates_in(const std::string& program, std::vector<Point> points,
                                     bool is_by_request) {
    std::erase_if(points, [&](const Point& point) {
        return point.ns <= 0 || (is_by_request && point.requests < kRepeatedSetUps);
    });
    if (points.size() <= 2 * kLevelPoints) return {};
    std::vector<double> costs;
    std::vector<double> loads;
    for (const Point& point : points) {
        costs.push_back(std::log(cost_of({&point, 1}, is_by_request)));
        loads.push_back(is_by_request ? std::log(point.requests / point.seconds) : 0);
    }
    remove_rhythm(points, costs);
    remove_rhythm(points, loads);
    std::vector<double> changes;
    for (std::size_t i = 1; i < costs.size(); i++)
        changes.push_back(std::abs(costs[i] - costs[i - 1]));
    // Without requests, a small step in cost cannot be told from one in load.
    const double least = std::max(std::log(is_by_request ? kLeastStep : kStarvedRatio),
                                  kTimesTheNoise * median(changes));
    std::vector<Candidate> found;
    for (std::size_t at = kLevelPoints; at + kLevelPoints < points.size(); at++) {
        const auto before =
            std::ranges::minmax(std::span(costs).subspan(at - kLevelPoints, kLevelPoints));
        const auto after = std::ranges::minmax(std::span(costs).subspan(at + 1, kLevelPoints));
        const double jump = costs[at + 1] - costs[at - 1];
        const double gap = jump > 0 ? after.min - before.max : before.min - after.max;
        // A ramp changes as much within each level as between them.
        if (gap < least || gap < before.max - before.min + after.max - after.min) continue;
        const Point& point = points[at];
        const bool is_early = 2 * std::abs(costs[at] - costs[at - 1]) > std::abs(jump);
        const CostStep step{
            is_early ? point.range.from_ns : point.range.to_ns, program, is_by_request,
            cost_of(std::span(points).subspan(at - kLevelPoints, kLevelPoints), is_by_request),
            cost_of(std::span(points).subspan(at + 1, kLevelPoints), is_by_request)};
        // A large step leaves a small one in the mean of its hour, and so on every other day.
        if (std::log(step.after_ns / step.before_ns) / jump < 0.5) continue;
        // Work that is done each second is shared among more or fewer requests.
        const double by_load = loads[at - 1] - loads[at + 1];
        const double rate = is_by_request ? point.requests / point.seconds : 1;
        found.push_back({step,
                         {points[at - 1].range.from_ns, points[at + 1].range.to_ns},
                         std::abs(step.after_ns - step.before_ns) * rate,
                         std::abs(jump - std::clamp(jump, std::min(0.0, by_load),
                                                    std::max(0.0, by_load))) < least});
        at += kLevelPoints;
    }
    std::erase_if(found,
                  [](const Candidate& each) { return each.size < kLeastCpuOfSpan * kSecond; });
    return found;
}

// The start of the point at which two levels fit best.
std::uint64_t best_split(std::span<const Point> points, const CostStep& step) {
    std::pair<double, std::uint64_t> best{-HUGE_VAL, step.unix_ns};
    for (std::size_t at = 1; at < points.size(); at++) {
        const double change = cost_of(points.subspan(at), step.is_by_request) -
                              cost_of(points.first(at), step.is_by_request);
        const double fit =
            change * (step.after_ns - step.before_ns) * std::sqrt(real(at * (points.size() - at)));
        if (fit > best.first) best = {fit, points[at].range.from_ns};
    }
    return best.second;
}

}  // namespace

void CostSeries::add(const Sample& sample, std::uint64_t to_unix_ns) {
    const UnixRange range{to_unix_ns - std::min(to_unix_ns, sample.duration_ns), to_unix_ns};
    std::map<std::string, Point> points;
    const auto point_of = [&](const std::string& comm, const std::string& script) -> Point& {
        return points[script.empty() ? comm : comm + ' ' + without_numbers(last_part(script))];
    };
    for (const auto& [id, process] : sample.processes)
        point_of(process.comm, process.script).ns +=
            real(process.usage[USAGE_CPU_NS] + process.usage[USAGE_HELD_NS]);
    if (const auto& requests = sample.of<RequestSample>()) {
        for (const auto& [key, sums] : requests->endpoints)
            point_of(key.comm, key.script).requests +=
                key.side == "listener" ? real(sums.count) : 0;
    }
    for (const auto& [name, point] : points)
        programs_[name].push_back(
            {range, real(sample.duration_ns) / kSecond, point.ns, point.requests});
}

std::vector<CostStep> CostSeries::steps(
    const std::function<CostSeries(UnixRange)>& read_finer) const {
    std::vector<Candidate> candidates;
    for (auto [name, points] : programs_) {
        // The ends of a span come in ever shorter Samples, which are noisier.
        const double longest = std::ranges::max(points, {}, &Point::seconds).seconds;
        std::erase_if(points, [&](const Point& point) { return point.seconds < longest / 15; });
        const auto serving = std::ranges::count_if(
            points, [](const Point& point) { return point.requests >= kRepeatedSetUps; });
        std::ranges::move(candidates_in(name, points, 2 * serving > std::ssize(points)),
                          std::back_inserter(candidates));
    }
    std::erase_if(candidates, [](const Candidate& each) { return each.follows_load; });
    std::ranges::sort(candidates, std::greater{}, &Candidate::size);
    std::map<std::uint64_t, CostSeries> finer;
    std::vector<CostStep> steps;
    for (const Candidate& candidate : candidates | std::views::take(kMostCandidates)) {
        const auto [series, is_new] = finer.try_emplace(candidate.around.from_ns);
        if (is_new) series->second = read_finer(candidate.around);
        CostStep& step = steps.emplace_back(candidate.step);
        step.unix_ns = best_split(series->second.programs_[step.program], step);
        step.length_ns = candidate.around.to_ns - candidate.around.from_ns;
    }
    return steps;
}

}  // namespace systoll
