// A trial in text, JSON and HTML.
#include <fmt/core.h>

#include "base/calendar.h"
#include "base/units.h"
#include "render/html_parts.h"
#include "render/json.h"
#include "render/text.h"
#include "render/text_columns.h"
#include "trial/advice.h"

namespace systoll {
namespace {

Figure percent(const std::optional<Slowdown>& slowdown, double Slowdown::* part, double scale = 1) {
    return slowdown ? Figure(100 * scale * (*slowdown).*part) : std::nullopt;
}

Layout<DoseResult> dose_layout() {
    using enum Unit;
    const auto part_of = [](double Slowdown::* part) {
        return [part](const DoseResult& row) { return percent(row.slowdown, part); };
    };
    return Layout<DoseResult>()
        .add(Field::json("asked_ns"), [](const DoseResult& row) { return row.dose.asked_ns; })
        .add(Field::figure("added_ns", "ADDED",
                           "The delay on each call, as timed on systoll's own.", kTime),
             [](const DoseResult& row) { return std::round(row.dose.added_ns); })
        .add(Field::figure("slowdown_pct", "SLOWER",
                           "The change in time for each unit of progress.", kPercent),
             part_of(&Slowdown::value))
        .add(Field::figure("low_pct", "LOW", "The low end of its 95% interval.", kPercent),
             part_of(&Slowdown::low))
        .add(Field::figure("high_pct", "HIGH", "The high end.", kPercent), part_of(&Slowdown::high))
        .add(Field::figure("cpu_change_pct", "CPU",
                           "The change in CPU time for each unit of progress.", kPercent),
             &DoseResult::cpu_change_pct)
        .add(Field::figure("predicted_pct", "WHAT-IF",
                           "The change in CPU time that --what-if predicts.", kPercent),
             &DoseResult::predicted_pct)
        .add(Field::figure("with_probes_pct", "PROBED",
                           "SLOWER as measured, before the probes' cost is taken out.", kPercent),
             [](const DoseResult& row) { return percent(row.effect.measured, &Slowdown::value); })
        .add(Field::json("progress_per_second"),
             [](const DoseResult& row) { return row.effect.without.progress; })
        .add(Field::json("delayed_progress_per_second"),
             [](const DoseResult& row) { return row.effect.with.progress; })
        .add(Field::json("carries_over"),
             [](const DoseResult& row) { return row.effect.carries_over; });
}

// Empty if it ran for its whole time.
std::string stop_text(const TrialResult& result) {
    switch (result.stop) {
        case TrialStop::kLoss:
            return fmt::format("the delay cost over {:.0f}% of all progress (--max-loss)",
                               result.most_loss_pct);
        case TrialStop::kSignal:
            return "it was interrupted";
        case TrialStop::kTargetsEnded:
            return "the targets ended";
        case TrialStop::kOnTime:
            break;
    }
    return {};
}

std::string shortage_text(const TrialResult& result) {
    return shortage_of(result) + ' ' + advice_on(result);
}

std::string verdict_of(const TrialResult& result) {
    const DoseResult& last = result.doses.back();
    if (!last.slowdown) return shortage_text(result);
    const auto [value, low, high] = *last.slowdown;
    const std::string start = fmt::format("With {} more on each call, each {} ",
                                          format_time(last.dose.added_ns), result.unit);
    const std::string change =
        low > 0 ? fmt::format("takes {:.1f}% longer", 100 * value)
                : fmt::format("takes no longer that can be shown: {:+.1f}%", 100 * value);
    std::string text = fmt::format("{}{} ({:+.1f}% to {:+.1f}%, with 95% confidence).", start,
                                   change, 100 * low, 100 * high);
    if (last.cpu_change_pct)
        text += fmt::format(" Its CPU time changes by {:+.1f}%.", *last.cpu_change_pct);
    if (last.predicted_pct)
        text += fmt::format(" --what-if predicts {:+.1f}%.", *last.predicted_pct);
    return text + ' ' + result.explanation;
}

std::string line_text(const TrialResult& result) {
    if (!result.slope)
        return "The doses do not lie on a line, so nothing is extrapolated: the program may have "
               "slack for a small delay and not for a large one.";
    const auto gain = [&](double slope) { return 100 * slope * result.crossing_ns / 2; };
    return fmt::format(
        "Each 100ns costs {:.2f}%. Extrapolated: a crossing of half today's {} would save {:.1f}% "
        "of its time ({:.1f}% to {:.1f}%).",
        1e4 * result.slope->value, format_time(result.crossing_ns), gain(result.slope->value),
        gain(result.slope->low), gain(result.slope->high));
}

std::vector<std::string> notes_on(const TrialResult& result) {
    const DoseResult& last = result.doses.back();
    std::vector<std::string> notes;
    if (result.stop != TrialStop::kOnTime)
        notes.push_back("It stopped early: " + stop_text(result) + '.');
    if (!last.slowdown) return notes;
    if (result.doses.size() > 1) notes.push_back(line_text(result));
    const double rate = last.effect.without.progress;
    notes.push_back(fmt::format(
        "Progress is {}: {} a second without the delay. {} of {} turns were taken in {}{}.",
        result.progress,
        std::string_view(result.unit) == "byte" ? format_bytes(rate) : format_count(rate),
        plural(result.rounds, "round"), length_text(result.turn_ns),
        length_text(result.duration_ns), result.spoiled_text()));
    if (const std::string advice = advice_on(result); !advice.empty()) notes.push_back(advice);
    if (std::ranges::any_of(result.doses,
                            [](const DoseResult& each) { return each.effect.carries_over; }))
        notes.emplace_back(
            "Work carries over from one turn to the next, so only turns that follow their like are "
            "used. If its queues are longer than a turn, raise --turn.");
    if (!last.cpu_change_pct)
        notes.push_back(fmt::format(
            "CPU is absent: {}.",
            result.no_cpu != nullptr ? result.no_cpu : "it is too small beside the probes' cost"));
    notes.push_back(
        fmt::format("The probes cost about {} a call in every turn. PROBED includes that; SLOWER "
                    "takes it out as if it acted like the delay. "
                    "What a real mitigation does to caches is not imitated.",
                    format_time(result.standing_ns)));
    return notes;
}

}  // namespace

std::string trial_text(const TrialResult& result, std::size_t width) {
    const TextLayout layout{width};
    std::string text = sentence(verdict_of(result), layout);
    if (result.doses.back().slowdown)
        text += '\n' +
                lay_out(dose_layout().over(result.doses), result.doses.size(), width, false).at(0) +
                '\n';
    for (const std::string& note : notes_on(result)) text += sentence(note, layout);
    return text;
}

std::string trial_json(const TrialResult& result) {
    const auto unless_empty = [](const std::string& text) {
        return text.empty() ? std::nullopt : std::optional(text);
    };
    return document([&](JsonWriter& json) {
        json.key("trial").object([&] {
            write_fields(json, dose_layout().record(result.doses.back()));
            json.field("progress", result.progress);
            json.field("explanation", unless_empty(result.explanation));
            json.field("unavailable",
                       unless_empty(result.doses.back().slowdown ? "" : shortage_text(result)));
            json.field("advice", unless_empty(advice_on(result)));
            json.field("needed_ns", result.needed_ns());
            json.field("stopped", unless_empty(stop_text(result)));
            json.field("duration_ns", result.duration_ns);
            json.field("turn_ns", result.turn_ns);
            json.field("rounds", result.rounds);
            json.field("spoiled_rounds", result.spoiled_rounds);
            json.field("crossing_ns", result.crossing_ns);
            json.field("probe_ns", result.standing_ns);
            write_table(json.key("doses"), dose_layout().over(result.doses), 0);
            if (!result.slope) return json.key("extrapolated").null();
            json.key("extrapolated").object([&] {
                json.field("pct_per_100ns", percent(result.slope, &Slowdown::value, 100));
                json.field("low_pct_per_100ns", percent(result.slope, &Slowdown::low, 100));
                json.field("high_pct_per_100ns", percent(result.slope, &Slowdown::high, 100));
            });
        });
    });
}

std::string trial_html(const TrialResult& result) {
    std::string html = html_paragraph(verdict_of(result), "lead");
    if (result.doses.back().slowdown)
        html += html_section("Doses", html_table(dose_layout().over(result.doses)));
    for (const std::string& note : notes_on(result)) html += html_paragraph(note, "faint");
    return html_page("systoll trial", html);
}

}  // namespace systoll
