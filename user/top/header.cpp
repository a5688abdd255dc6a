#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "base/units.h"
#include "top/panels.h"

namespace systoll {
namespace {

constexpr double kCostlyPct = 5;

std::string percent(Figure figure) {
    return format_figure(figure, Unit::kPercent);
}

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

Line gauge(const Frame& frame, Gauge which, std::size_t width, const Canvas& canvas) {
    struct Look {
        const char* label;
        Unit unit;
        const char* suffix;
        double least_scale;
        probe_group group;
    };
    constexpr std::array<Look, kGauges> kLooks{{
        {"calls", Unit::kCount, "/s", 0, GROUP_SYSCALLS},
        {"toll", Unit::kPercent, "", 20, GROUP_SYSCALLS},
        {"cache in", Unit::kBytes, "/s", 1 << 20, GROUP_CACHE},
        {"cache out", Unit::kBytes, "/s", 1 << 20, GROUP_CACHE},
        {"kswapd", Unit::kPercent, "", 10, GROUP_STANDING},
        {"stalls", Unit::kCount, "/s", 1, GROUP_STALLS},
    }};
    const Look& look = kLooks.at(which);
    const Figure figure = read_gauge(frame.interval, which);
    const bool estimated =
        figure && look.group != GROUP_STANDING && frame.interval.coverage.is_estimated(look.group);
    Line line;
    line.add(pad_right(look.label, which < kPagesIn     ? 5
                                   : which < kKswapdPct ? 9
                                                        : 6),
             Role::kLabel);
    line.add(pad_left((estimated ? "~" : "") + format_figure(figure, look.unit) +
                          (figure ? look.suffix : ""),
                      9) +
                 ' ',
             Role::kValue);
    if (width > line.width() + 2)
        line.add(
            canvas.sparkline(frame.history.at(which), width - line.width() - 2, look.least_scale),
            Role::kKernel);
    return line.fit(width);
}

Line tracer_line(const Interval& interval) {
    const Overhead& overhead = interval.overhead;
    Line line;
    line.add("tracer ", Role::kLabel);
    if (overhead.busiest_cpu_pct) {
        line.add(percent(overhead.busiest_cpu_pct), Role::kValue).add(" of a CPU, ");
    } else {
        const double cpus_pct =
            ratio(100, scaled(1, overhead.probe_ns + overhead.bystander_ns), interval.duration_ns)
                .value_or(0);
        line.add(percent(cpus_pct), Role::kValue).add(" of a CPU");
        line.add(cpus_pct > kCostlyPct ? " (see --budget), " : ", ",
                 cpus_pct > kCostlyPct ? Role::kWarning : Role::kPlain);
    }
    if (interval.is_estimated()) {
        line.add("estimated", Role::kWarning)
            .add(fmt::format(" +-{} from {} of the time", percent(interval.error_pct()),
                             percent(interval.coverage_pct())));
    } else {
        line.add("exact");
    }
    const std::uint64_t lost = interval.lost_total();
    line.add(", ").add(lost > 0 ? "lost " + format_count(real(lost)) : "no loss",
                       lost > 0 ? Role::kWarning : Role::kPlain);
    if (overhead.bystander_calls > 0 && interval.coverage_pct() > 0) {
        const double seen_ns = real(interval.duration_ns) * interval.coverage_pct() / 100;
        line.add("  others ", Role::kLabel)
            .add(fmt::format("{}{}/s", interval.is_estimated() ? "~" : "",
                             format_count(real(overhead.bystander_calls) * 1e9 / seen_ns)));
    }
    return line;
}

}  // namespace

Screen header_lines(const Host& host, const Frame* frame, const std::string& state,
                    const Canvas& canvas) {
    Screen lines{host_line(host, frame, state, canvas), {}, {}, {}, {}};
    if (frame == nullptr) return lines;
    const std::size_t third = canvas.width / 3;
    const std::array widths{third - 1, canvas.width - 2 * third + 2, third - 1};
    for (std::size_t which = 0; which < kGauges; which++)
        lines.at(1 + which % 2)
            .add(gauge(*frame, static_cast<Gauge>(which), widths.at(which / 2), canvas));
    lines[3] = tracer_line(frame->interval);
    if (const std::vector<Finding>& findings = frame->interval.findings; !findings.empty())
        lines[4]
            .add(std::string(findings[0].id) + ' ', Role::kWarning)
            .add(canvas.safe(findings[0].text()));
    return lines;
}

}  // namespace systoll
