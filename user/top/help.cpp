#include <array>
#include <utility>

#include "base/text.h"
#include "top/panels.h"

namespace systoll {
namespace {

using Entry = std::pair<std::string_view, std::string_view>;

constexpr std::size_t kIndent = 16;

constexpr std::array kKeys{
    Entry{"1-8 Tab", "Choose a view. g changes its table; t shows threads."},
    Entry{"Enter Esc", "Go one level down, as far as the code; and back up."},
    Entry{"e", "Show the evidence for the first finding."},
    Entry{"o w", "Show the objects, or the waits, of the selected program or syscall."},
    Entry{"p", "Show the code of the selected program, syscall, object or wait."},
    Entry{"R", "Show the requests of the selected program, and what fills their tail."},
    Entry{"j k arrows", "Move. So do PgUp, PgDn, Home, End and the mouse wheel."},
    Entry{"< > r", "Sort by the column to the left or right; reverse."},
    Entry{"/", "Show only rows with this text. Esc clears it."},
    Entry{"Space", "Pause the view. Counting goes on."},
    Entry{"c z", "Show totals in place of the last interval; zero them."},
    Entry{"[ ] { }", "In a replay: step back or on, by one interval or by ten."},
    Entry{"@ n N", "In a replay: go to a time; in a history, to the next or last new finding."},
    Entry{"q", "Quit. A command that top launched is interrupted."},
};

constexpr std::array kHeader{
    Entry{"crossing", "What a null syscall costs here when nobody is tracing."},
    Entry{"calls, toll", "Of the targets. \"others\" is the rest of the host's calls."},
    Entry{"tracer", "What the probes cost. Past the budget, counts are estimates."},
};

constexpr std::array kMarks{
    Entry{"!", "The program has a finding, and so comes first."},
    Entry{"x3", "Three processes or threads."},
    Entry{"?", "A rough estimate."},
    Entry{"-", "Not known."},
    Entry{"~", "The text was cut here."},
};

constexpr std::array<std::pair<Role, const char*>, 6> kStates{{
    {Role::kRunning, "On a CPU."},
    {Role::kKernel, "The kernel's work in a call."},
    {Role::kCrossing, "Crossing into the kernel and back."},
    {Role::kHeldUp, "Held up, with work in hand."},
    {Role::kUnknown, "Waiting, and it is not known why."},
    {Role::kIdle, "A syscall's wait, idle or not."},
}};

void add_entry(Screen& lines, const Entry& entry, const Canvas& canvas) {
    std::string_view label = entry.first;
    for (const std::string& part : split(wrap(entry.second, canvas.width - kIndent), "\n"))
        lines.emplace_back()
            .add(pad_right(" " + std::string(std::exchange(label, "")), kIndent), Role::kKey)
            .add(part);
}

}  // namespace

Screen help_lines(const Listing& listing, const Frame* frame, const Canvas& canvas) {
    Screen lines;
    const auto heading = [&](const char* text) {
        lines.emplace_back().add(text, Role::kHeading).fit(canvas.width, Role::kHeading);
    };
    heading(" KEYS");
    for (const Entry& entry : kKeys) add_entry(lines, entry, canvas);
    heading(" COLUMNS OF THIS VIEW");
    for (const Field& field : listing.fields) add_entry(lines, {field.heading, field.help}, canvas);
    heading(" MARKS AND BARS");
    for (const Entry& entry : kMarks) add_entry(lines, entry, canvas);
    for (const auto& [role, text] : kStates)
        lines.emplace_back().add(" " + canvas.glyphs(role, 3), role).fit(kIndent).add(text);
    heading(" HEADER");
    for (const Entry& entry : kHeader) add_entry(lines, entry, canvas);
    if (frame == nullptr) return lines;
    for (const Gauge& gauge : frame->interval.gauges)
        add_entry(lines, {gauge.label, gauge.help}, canvas);
    return lines;
}

}  // namespace systoll
