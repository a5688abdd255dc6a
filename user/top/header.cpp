#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "base/units.h"
#include "core/full_tables.h"
#include "top/panels.h"

namespace systoll {
namespace {

constexpr double kCostlyPct = 5;

Line host_line(const Host& host, const Frame* frame, const std::string& state,
               const Canvas& canvas) {
    const auto mitigations = std::ranges::count_if(host.mitigations, [](const auto& entry) {
        return entry.second.find("Mitigation") != std::string::npos;
    });
    const std::string platform = host.hypervisor.value_or("unknown");
    std::vector<std::string> facts{plural(mitigations, "mitigation"),
                                   host.pti ? (*host.pti ? "PTI on" : "PTI off") : "",
                                   platform == "none" ? "bare metal" : platform,
                                   host.clocksource.value_or(""),
                                   "Linux " + host.kernel,
                                   host.cpu.value_or("")};
    std::erase(facts, "");
    Line line;
    line.add("systoll", Role::kKey).add("  crossing ", Role::kLabel);
    line.add(frame != nullptr ? format_time(frame->interval.calibration.crossing_ns) : "-",
             Role::kValue);
    const std::size_t room = canvas.width - std::min(canvas.width, state.size() + 1);
    for (const std::string& fact : facts) {
        if (line.width() + 2 + display_width(canvas.safe(fact)) > room) break;
        line.add("  " + canvas.safe(fact));
    }
    return line.fit(room).add(" " + state, Role::kValue);
}

Line dial_line(const Frame& frame, const std::vector<Dial>& dials, std::size_t which,
               std::size_t width, const Canvas& canvas) {
    const Dial& dial = dials[which];
    const char* suffix = dial.figure && dial.unit != Unit::kPercent ? "/s" : "";
    const Dial& neighbour = dials[std::min(which ^ 1U, dials.size() - 1)];
    Line line;
    line.add(pad_right(dial.label, std::max(dial.label.size(), neighbour.label.size())),
             Role::kLabel);
    line.add(pad_left(format_figure(dial.figure, dial.unit) + suffix, 9) + ' ', Role::kValue);
    if (width > line.width() + 2 && which < frame.history.size())
        line.add(canvas.sparkline(frame.history[which], width - line.width() - 2, dial.least_scale),
                 Role::kLabel);
    return line.fit(width);
}

Line tracer_line(const Interval& interval, std::size_t width) {
    const Overhead& overhead = interval.overhead;
    Line line;
    line.add("tracer ", Role::kLabel);
    if (overhead.busiest_cpu_pct) {
        line.add(percent_text(overhead.busiest_cpu_pct), Role::kValue).add(" of a CPU, ");
    } else {
        const double cpus_pct =
            ratio(100, scaled(1, overhead.probe_ns + overhead.bystander_ns), interval.duration_ns)
                .value_or(0);
        line.add(percent_text(cpus_pct), Role::kValue).add(" of a CPU");
        line.add(cpus_pct > kCostlyPct ? " (see --budget), " : ", ",
                 cpus_pct > kCostlyPct ? Role::kWarning : Role::kPlain);
    }
    if (interval.is_estimated()) {
        line.add("estimated", Role::kWarning)
            .add(fmt::format(" calls +-{}, from {} of the time",
                             format_figure(interval.error_pct(), Unit::kError),
                             percent_text(interval.coverage_pct())));
    } else {
        line.add("exact");
    }
    const std::uint64_t lost = interval.lost_total();
    line.add(", ").add(lost > 0 ? "lost " + format_count(real(lost)) : "no loss",
                       lost > 0 ? Role::kWarning : Role::kPlain);
    if (ran_out_of_room(interval)) line.add(" (see --max-threads)", Role::kWarning);
    if (overhead.bystander_calls > 0 && interval.coverage_pct() > 0) {
        const double seen_ns = real(interval.duration_ns) * interval.coverage_pct() / 100;
        Line others;
        others.add("  others ", Role::kLabel)
            .add(fmt::format("{}/s", format_count(real(overhead.bystander_calls) * 1e9 / seen_ns)));
        if (line.width() + others.width() <= width) line.add(others);
    }
    return line;
}

}  // namespace

Screen header_lines(const Host& host, const Frame* frame, const std::string& state,
                    const Canvas& canvas) {
    Screen lines{host_line(host, frame, state, canvas), {}, {}, {}};
    if (frame == nullptr) return lines;
    const std::size_t third = canvas.width / 3;
    const std::array widths{third - 1, canvas.width - 2 * third + 2, third - 1};
    const std::vector<Dial> dials = dials_of(frame->interval);
    for (std::size_t which = 0; which < std::min(dials.size(), 2 * widths.size()); which++)
        lines.at(1 + which % 2).add(dial_line(*frame, dials, which, widths.at(which / 2), canvas));
    lines[3] = tracer_line(frame->interval, canvas.width);
    return lines;
}

Screen finding_lines(const Frame* frame, const Alarm& alarm, std::size_t room,
                     const Canvas& canvas) {
    constexpr std::size_t kSummaryLines = 2;
    const Finding* finding = alarm.finding();
    std::string id;
    std::string text = frame != nullptr ? frame->interval.summary : "";
    if (finding != nullptr) {
        id = fmt::format(
            "[{}{}]", finding->id,
            alarm.age_ns() > 0 ? fmt::format(", {:.0f}s ago", real(alarm.age_ns()) / 1e9) : "");
        text = id + ' ' + finding->text();
    }
    Screen lines;
    for (const std::string& part : split(wrap(canvas.safe(text), canvas.width, 2), "\n")) {
        const std::size_t marked = lines.empty() ? id.size() : 0;
        lines.emplace_back().add(part.substr(0, marked), Role::kWarning).add(part.substr(marked));
    }
    lines.resize(std::min(finding != nullptr ? lines.size() : kSummaryLines, room));
    return lines;
}

}  // namespace systoll
