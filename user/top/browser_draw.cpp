// Puts the screen together.
#include <fmt/core.h>

#include <algorithm>

#include "base/calendar.h"
#include "base/text.h"
#include "base/units.h"
#include "top/browser.h"
#include "top/grid.h"
#include "top/panels.h"

namespace systoll {
namespace {

constexpr std::size_t kNarrowest = 60;
constexpr std::size_t kShortest = 12;

Screen message(const std::string& text, const Canvas& canvas) {
    Screen lines;
    for (const std::string& part : split(wrap(canvas.safe(text), canvas.width), "\n"))
        lines.emplace_back().add(part);
    return lines;
}

}  // namespace

Screen Browser::draw(const Canvas& canvas) {
    Screen screen;
    if (canvas.width < kNarrowest || canvas.height < kShortest) {
        screen = message(
            fmt::format("Too small: systoll needs {}x{}. q quits.", kNarrowest, kShortest), canvas);
        screen.resize(canvas.height);
    } else {
        if (!help_scroll_) {
            screen = header_lines(host_, frame_.get(), state(), canvas);
            // The findings' own view has the whole of it below.
            const bool has_room = tab_ != kFindingsTab && canvas.height > kShortest;
            for (const Line& line : finding_lines(frame_.get(), alarm_,
                                                  has_room ? canvas.height - kShortest : 1, canvas))
                screen.push_back(line);
            screen.push_back(tabs_line(canvas));
            if (const Line place = place_line(canvas); place.width() > 0) screen.push_back(place);
        }
        page_ = canvas.height - screen.size() - 1;
        for (const Line& line : body(canvas)) screen.push_back(line);
        screen.resize(canvas.height - 1);
        screen.push_back(keys_line(canvas));
    }
    for (Line& line : screen) line.fit(canvas.width);
    return screen;
}

std::string Browser::state() const {
    if (!frame_) return "measuring";
    std::string text = paused_ ? "PAUSED " : "";
    if (frame_->is_by_clock) {
        text += clock_text(frame_->elapsed_ns, "%m-%d %T %Z, ");
    } else if (replaying_) {
        text += fmt::format("at {:.1f}s, ", real(frame_->elapsed_ns) / 1e9);
    }
    return text + (frame_->cumulative ? "total " : "last ") +
           format_time(real(frame_->interval.duration_ns));
}

Line Browser::tabs_line(const Canvas& canvas) const {
    constexpr std::size_t kRoomForNames = 80;
    Line line;
    for (std::size_t i = 0; i < kTabs.size(); i++) {
        if (i > 0) line.add(" ");
        if (i == tab_) {
            line.add(fmt::format("[{} {}]", i + 1, kTabs.at(i).name), Role::kSelected);
        } else {
            line.add(std::to_string(i + 1), Role::kKey)
                .add(fmt::format(" {}", kTabs.at(i).name.substr(
                                            0, canvas.width < kRoomForNames ? 3 : SIZE_MAX)));
        }
    }
    return line;
}

Line Browser::place_line(const Canvas& canvas) const {
    Line line;
    std::string trail;
    for (const Level& step : std::span(paths_.at(tab_)).subspan(1)) trail += " > " + step.title;
    line.add(clip_front(canvas.safe(trail), canvas.width), Role::kValue);
    if (!level().filter.empty())
        line.add(" filter: ", Role::kLabel).add(canvas.safe(level().filter) + ' ', Role::kWarning);
    if (!listing_.note.empty()) line.add(" " + canvas.safe(listing_.note));
    return line;
}

Line Browser::keys_line(const Canvas& canvas) const {
    Line line;
    if (editing_)
        return line.add("/", Role::kKey)
            .add(canvas.safe(level().filter) + "_   ")
            .add("Enter keeps it, Esc clears it", Role::kLabel);
    if (typed_time_)
        return line.add("Go to ", Role::kKey)
            .add(canvas.safe(*typed_time_) + "_   ")
            .add("as 03:00, 2026-12-24 03:00 or 1h ago", Role::kLabel);
    if (frame_ && !frame_->notice.empty())
        return line.add(canvas.safe(frame_->notice), Role::kWarning);
    if (help_scroll_)
        return line.add("j k", Role::kKey)
            .add(" scroll  ")
            .add("any other key", Role::kKey)
            .add(" back");
    std::vector<std::pair<const char*, std::string>> keys{{"q", "quit"}, {"?", "help"}};
    if (level().place.tab != kCodeTab) keys.emplace_back("Enter", "down");
    if (paths_.at(tab_).size() > 1) keys.emplace_back("Esc", "up");
    if (!listing_.group.empty()) keys.emplace_back("g", fmt::format("[{}]", listing_.group));
    if (alarm_.finding() != nullptr) keys.emplace_back("e", "evidence");
    if (replaying_) keys.emplace_back("[]", "step");
    if (frame_ && frame_->is_by_clock) keys.insert(keys.end(), {{"@", "time"}, {"n", "finding"}});
    keys.insert(keys.end(), {{"p", "code"},
                             {"o", "objects"},
                             {"/", "filter"},
                             {"<>", "sort"},
                             {"r", "rev"},
                             {"Space", paused_ ? "go" : "pause"},
                             {"c", cumulative_ ? "last" : "total"},
                             {"z", "zero"},
                             {"Tab", "view"},
                             {"t", "threads"},
                             {"j k", "move"}});
    const std::string gap(canvas.width >= 100 ? 2 : 1, ' ');
    for (const auto& [key, label] : keys) {
        Line item;
        item.add(key, Role::kKey).add(" " + label);
        if (line.width() + item.width() > canvas.width) break;
        line.add(item).add(line.width() + gap.size() <= canvas.width ? gap : "");
    }
    return line;
}

Screen Browser::body(const Canvas& canvas) {
    if (help_scroll_) {
        const Screen lines = help_lines(listing_, frame_.get(), canvas);
        help_scroll_ = std::min(*help_scroll_, lines.size() - std::min(lines.size(), page_));
        return {lines.begin() + static_cast<std::ptrdiff_t>(*help_scroll_), lines.end()};
    }
    if (!frame_) return message(" Measuring the first interval.", canvas);
    if (!level().place.is_detail()) return table(canvas);
    const auto row = std::ranges::find(listing_.rows, call_label(*level().place.call), &Row::key);
    return row != listing_.rows.end()
               ? detail_lines(*row->costs, canvas, page_)
               : message(" No such call in this span; c shows the totals.", canvas);
}

Screen Browser::table(const Canvas& canvas) {
    if (listing_.fields.empty()) return message(" " + listing_.when_empty, canvas);
    Level& here = level();
    Screen story = rows_.empty() ? Screen() : message(listing_.story(*rows_[here.cursor]), canvas);
    story.resize(std::min(story.size(), page_ - 3));
    const std::size_t room = page_ - 1 - story.size() - (story.empty() ? 0 : 1);
    here.scroll = std::min({here.scroll, here.cursor, rows_.size() - std::min(rows_.size(), room)});
    if (here.cursor >= here.scroll + room) here.scroll = here.cursor - room + 1;
    const auto shown =
        std::span(rows_).subspan(here.scroll, std::min(room, rows_.size() - here.scroll));
    const Grid grid(listing_, shown, sort_field(), canvas);
    Screen lines{grid.heading(is_descending())};
    for (const Row* row : shown) lines.push_back(grid.line(*row, row == rows_[here.cursor]));
    if (!story.empty()) lines.emplace_back();
    lines.insert(lines.end(), story.begin(), story.end());
    if (!rows_.empty()) return lines;
    for (const Line& line :
         message(" " + (listing_.rows.empty() ? listing_.when_empty : "No row matches the filter."),
                 canvas))
        lines.push_back(line);
    return lines;
}

}  // namespace systoll
