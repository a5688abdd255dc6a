// Charts, as inline SVG.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/calendar.h"
#include "base/units.h"
#include "render/html_parts.h"

namespace systoll {
namespace {

constexpr double kLeft = 72;
constexpr double kRight = 505;
constexpr double kTop = 10;
constexpr double kBottom = 180;
constexpr double kBucketsPerOctave = 1 << TIME_SUB_BITS;

struct Axis {
    double low = 0;
    double high = 1;
    std::string label;
    std::vector<std::pair<double, std::string>> ticks =
        {};  // NOLINT(readability-redundant-member-init)

    [[nodiscard]] double share(double value) const {
        return std::clamp((value - low) / (high - low), 0.0, 1.0);
    }
};

template <typename Format>
Axis linear_axis(double low, double high, std::string label, const Format& format) {
    if (!(high > low + 1e-6)) high = low + std::max(1.0, low / 100);
    const double rough = (high - low) / 5;
    const double decade = std::pow(10, std::floor(std::log10(rough)));
    const double step = decade * (rough > 5 * decade   ? 10
                                  : rough > 2 * decade ? 5
                                  : rough > decade     ? 2
                                                       : 1);
    Axis axis{low, high, std::move(label)};
    for (int i = 0; i < 8; i++) {
        const double value = (std::ceil(low / step) + i) * step;
        if (value <= high) axis.ticks.emplace_back(value, format(value));
    }
    return axis;
}

Axis clock_axis(double low, double high) {
    constexpr std::array kSteps{1.0,   5.0,    15.0,   30.0,    60.0,    300.0,
                                900.0, 1800.0, 3600.0, 10800.0, 21600.0, 43200.0};
    constexpr double kDaySeconds = 86400;
    constexpr double kMostTicks = 7;
    const auto unix_ns = [](double seconds) {
        return scaled(kSecond, std::clamp(seconds, 0.0, 9e9));
    };
    high = std::max(high, low + 1);
    const double rough = (high - low) / kMostTicks;
    const auto* const fit = std::ranges::lower_bound(kSteps, rough);
    const double step = fit != kSteps.end() ? *fit : std::ceil(rough / kDaySeconds) * kDaySeconds;
    const auto offset = static_cast<double>(zone_offset_s(unix_ns(low)));
    Axis axis{low, high, "from " + clock_text(unix_ns(low), "%F, ") + zone_text(unix_ns(low))};
    for (int i = 0; i <= kMostTicks; i++) {
        const double value = (std::ceil((low + offset) / step) + i) * step - offset;
        if (value <= high)
            axis.ticks.emplace_back(value,
                                    clock_text(unix_ns(value), step < 60            ? "%T"
                                                               : step < kDaySeconds ? "%R"
                                                                                    : "%m-%d"));
    }
    return axis;
}

Axis seconds_axis(double low, double high, bool by_clock) {
    if (by_clock) return clock_axis(low, high);
    return linear_axis(low, high, "seconds into the recording",
                       [](double value) { return fmt::format("{:g}", value); });
}

// Its values are histogram buckets, which lie on a log scale.
Axis bucket_axis(double low, double high, std::string label) {
    Axis axis{low, high, std::move(label)};
    const bool roomy = high - low < 8 * kBucketsPerOctave;
    for (std::uint64_t decade = 10; decade < 10'000'000'000'000; decade *= 10) {
        for (const std::uint64_t ns : {decade, 2 * decade, 5 * decade}) {
            const double bucket = time_bucket(ns);
            if (bucket < low || bucket > high || (!roomy && ns != decade)) continue;
            std::string text = format_time(real(ns));
            if (const std::size_t point = text.find(".0"); point != std::string::npos)
                text.erase(point, text.find_first_not_of(".0", point) - point);
            axis.ticks.emplace_back(bucket, text);
        }
    }
    return axis;
}

class Plot {
public:
    Plot(Axis across, Axis up) : across_(std::move(across)), up_(std::move(up)) {}

    void add_curve(const ChartSeries& series) {
        if (series.points.empty()) return;
        std::string path = fmt::format("M{:.1f} {}", x(series.points.front().first), kBottom);
        for (const auto& [across, up] : series.points)
            path += fmt::format("L{:.1f} {:.1f}", x(across), y(up));
        const std::string style = series.state != nullptr ? fmt::format("stacked {}", series.state)
                                                          : fmt::format("s{}", curves_ % 4);
        marks_ += fmt::format(R"(<path class="curve {}" d="{}V{}"/>)", style, path, kBottom);
        if (!series.name.empty())
            legend_ +=
                fmt::format(R"(<span class="key {}"></span>{})", style, escape_html(series.name));
        curves_++;
    }

    void add_box(double left, double right, double bottom, double top, double opacity) {
        marks_ += fmt::format(
            R"(<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" opacity="{:.2f}"/>)",
            x(left), y(top), x(right) - x(left), y(bottom) - y(top), opacity);
    }

    [[nodiscard]] std::string render(const std::string& title) const {
        std::string frame;
        for (const auto& [value, text] : up_.ticks) {
            frame += fmt::format(
                R"(<line x1="{0}" x2="{1}" y1="{2:.1f}" y2="{2:.1f}"/><text x="{3}" y="{2:.1f}" dy="4" text-anchor="end">{4}</text>)",
                kLeft, kRight, y(value), kLeft - 5, escape_html(text));
        }
        for (const auto& [value, text] : across_.ticks) {
            frame += fmt::format(
                R"(<line x1="{0:.1f}" x2="{0:.1f}" y1="{1}" y2="{2}"/><text x="{0:.1f}" y="{2}" dy="13" text-anchor="middle">{3}</text>)",
                x(value), kTop, kBottom + 3, escape_html(text));
        }
        frame += fmt::format(
            R"svg(<text x="{}" y="214" text-anchor="middle">{}</text><text transform="translate(12 {}) rotate(-90)" text-anchor="middle">{}</text>)svg",
            (kLeft + kRight) / 2, escape_html(across_.label), (kTop + kBottom) / 2,
            escape_html(up_.label));
        return fmt::format(
                   R"(<figure><figcaption><b>{0}</b>{1}</figcaption><svg viewBox="0 0 525 220" role="img" aria-label="{0}">{2}{3}</svg></figure>)",
                   escape_html(title), legend_, frame, marks_) +
               '\n';
    }

private:
    [[nodiscard]] double x(double value) const {
        return kLeft + (kRight - kLeft) * across_.share(value);
    }
    [[nodiscard]] double y(double value) const {
        return kBottom - (kBottom - kTop) * up_.share(value);
    }

    Axis across_;
    Axis up_;
    std::string marks_;
    std::string legend_;
    int curves_ = 0;
};

double highest(const std::vector<ChartSeries>& series) {
    double most = 0;
    for (const ChartSeries& each : series) {
        for (const auto& [across, up] : each.points) most = std::max(most, up);
    }
    return most * 1.05;
}

// Buckets within an octave are of equal width, so on a log scale the first are the widest.
double octaves_in(std::uint32_t bucket) {
    return std::log2(real(bucket_start_ns(bucket + 1) + 1) / real(bucket_start_ns(bucket) + 1));
}

}  // namespace

std::string time_chart(const std::string& title, const std::vector<ChartSeries>& series, Unit unit,
                       const std::string& y_label, bool by_clock) {
    const auto& points = series.at(0).points;
    if (points.empty()) return {};
    const Axis up = linear_axis(0, highest(series), y_label, [&](double value) {
        return value < 1000 && unit != Unit::kTime ? fmt::format("{:g}", value)
                                                   : format_figure(value, unit);
    });
    const auto [first, last] = std::ranges::minmax(points);
    Plot plot(seconds_axis(first.first, last.first, by_clock), up);
    for (const ChartSeries& each : series) plot.add_curve(each);
    return plot.render(title);
}

std::string density_chart(const std::string& title,
                          const std::vector<std::pair<std::string, const Tally*>>& tallies) {
    // The slowest thousandth is left out, or it would take most of the axis.
    std::uint32_t low = TIME_BUCKETS;
    std::uint32_t high = 0;
    std::vector<std::vector<double>> shares;
    for (const auto& [name, tally] : tallies) {
        double total = 0;
        for (const Cell& cell : tally->time_cells()) total += real(cell.count);
        std::vector<double>& share = shares.emplace_back(TIME_BUCKETS);
        double below = 0;
        for (const Cell& cell : tally->time_cells()) {
            share[cell.index] = real(cell.count) / total;
            low = std::min(low, cell.index);
            if (below < 0.999) high = std::max(high, cell.index);
            below += share[cell.index];
        }
    }
    if (low > high) return {};
    low -= std::min(low, 6U);
    high = std::min<std::uint32_t>(high + 6, TIME_BUCKETS - 1);
    std::vector<ChartSeries> series;
    for (std::size_t i = 0; i < tallies.size(); i++) {
        ChartSeries& curve = series.emplace_back(ChartSeries{tallies[i].first, {}});
        for (std::uint32_t bucket = low; bucket <= high; bucket++)
            curve.points.emplace_back(bucket + 0.5, shares[i][bucket] / octaves_in(bucket));
    }
    Plot plot(bucket_axis(low, high + 1, "time of one (log scale)"),
              linear_axis(0, highest(series), "density per octave",
                          [](double value) { return fmt::format("{:g}", value); }));
    for (const ChartSeries& each : series) plot.add_curve(each);
    return plot.render(title);
}

std::string heat_map(const std::string& title, const Timeline& timeline) {
    constexpr std::uint32_t kRow = 4;  // buckets
    const std::vector<Timeline::Step>& steps = timeline.steps();
    std::vector<std::map<std::uint32_t, double>> rates;
    std::uint32_t low = TIME_BUCKETS;
    std::uint32_t high = 0;
    double most = 0;
    for (const Timeline::Step& step : steps) {
        std::map<std::uint32_t, double>& column = rates.emplace_back();
        for (const Cell& cell : step.calls.time_cells()) {
            const std::uint32_t row = cell.index / kRow * kRow;
            most =
                std::max(most, column[row] += ratio(1e9, cell.count, step.duration_ns).value_or(0));
            low = std::min(low, row);
            high = std::max(high, row + kRow);
        }
    }
    if (most == 0) return {};
    Plot plot(seconds_axis((real(steps.front().end_ns) - real(steps.front().duration_ns)) / 1e9,
                           real(steps.back().end_ns) / 1e9, timeline.is_by_clock()),
              bucket_axis(low, high, "cost of one call"));
    for (std::size_t i = 0; i < steps.size(); i++) {
        const double end = real(steps[i].end_ns) / 1e9;
        for (const auto& [row, rate] : rates[i])
            plot.add_box(end - real(steps[i].duration_ns) / 1e9, end, row, row + kRow,
                         0.1 + 0.9 * std::log1p(rate) / std::log1p(most));
    }
    return plot.render(fmt::format("{}; the strongest shade is {} a second, on a log scale", title,
                                   format_count(most)));
}

}  // namespace systoll
