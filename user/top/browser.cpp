// What the keys do. browser_draw.cpp has the other half of the class.
#include "top/browser.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "core/columns.h"

namespace systoll {
namespace {

constexpr std::size_t kLongestFilter = 64;

bool matches(const Row& row, const std::string& wanted) {
    return std::ranges::any_of(row.labels, [&](const std::string& label) {
        return lowercase(label).find(wanted) != std::string::npos;
    });
}

// Returns whether the key is one that edits.
bool type_into(std::string& text, int key) {
    if (key == kKeyBackspace) {
        while (!text.empty() && (text.back() & 0xc0) == 0x80) text.pop_back();
        if (!text.empty()) text.pop_back();
    } else if (key >= ' ' && key < kKeyUp && text.size() < kLongestFilter) {
        text += static_cast<char>(key);
    } else {
        return false;
    }
    return true;
}

// What a sort needs of a row. Ties are common, and the start of the key settles most of them.
struct Ranked {
    double trouble_ns;
    double value;
    std::uint64_t key_start;
    const Row* row;
};

// The first eight bytes, as a number that sorts as they do.
std::uint64_t start_of(const std::string& text) {
    std::uint64_t number = 0;
    for (std::size_t i = 0; i < sizeof(number); i++)
        number = number << 8U | (i < text.size() ? static_cast<unsigned char>(text[i]) : 0U);
    return number;
}

std::optional<std::ptrdiff_t> distance_of(int key, std::ptrdiff_t page) {
    constexpr std::ptrdiff_t kFar = INT32_MAX;
    switch (key) {
        case kKeyUp:
        case 'k':
            return -1;
        case kKeyDown:
        case 'j':
            return 1;
        case kKeyPageUp:
            return -page;
        case kKeyPageDown:
            return page;
        case kKeyHome:
            return -kFar;
        case kKeyEnd:
        case 'G':
            return kFar;
        default:
            return std::nullopt;
    }
}

}  // namespace

Browser::Browser(Host host, const View& view, bool replaying)
    : host_(std::move(host)), replaying_(replaying) {
    for (std::size_t tab = 0; tab < kTabs.size(); tab++) paths_.push_back({{{tab}}});
    if (view.has_chosen_sort) {
        const Column* sort = find_sort_key(view.sort).column;
        paths_[kProgramsTab][0].sort = sort != nullptr ? sort->heading : "PROGRAM";
        paths_[kSyscallsTab][0].sort = sort != nullptr ? sort->heading : "SYSCALL";
    }
    if (view.by_thread) level().place.group = kByThread;
}

void Browser::show(std::shared_ptr<const Frame> frame) {
    frame_ = std::move(frame);
    if (frame_) alarm_.follow(frame_, !replaying_);
    relist();
}

std::size_t Browser::sort_field() const {
    for (const std::string_view heading : {std::string_view(level().sort), listing_.sort}) {
        const auto found = std::ranges::find(listing_.fields, heading, &Field::heading);
        if (found != listing_.fields.end()) return found - listing_.fields.begin();
    }
    return 0;
}

bool Browser::is_descending() const {
    return (listing_.fields.at(sort_field()).kind == Field::Kind::kFigure) != level().reversed;
}

void Browser::relist() {
    const bool recalls = level().place.tab == kFindingsTab && alarm_.frame() != nullptr;
    const Frame* frame = recalls ? alarm_.frame() : frame_.get();
    listing_ = frame != nullptr ? list_rows(frame->interval, level().place) : Listing{};
    reorder();
}

void Browser::reorder() {
    rows_.clear();
    if (listing_.rows.empty()) {
        level().cursor = 0;
        return;
    }
    const std::string wanted = lowercase(level().filter);
    const std::size_t field = sort_field();
    const Field::Kind kind = listing_.fields[field].kind;
    std::vector<Ranked> order;
    order.reserve(listing_.rows.size());
    for (const Row& row : listing_.rows) {
        if (!wanted.empty() && !matches(row, wanted)) continue;
        double value = 0;
        if (kind == Field::Kind::kFigure) value = listing_.figure(row, field).value_or(-1);
        if (kind == Field::Kind::kId) value = real(to_number(row.labels[field]).value_or(0));
        order.push_back(
            {puts_trouble_first() ? row.trouble_ns : 0, value, start_of(row.key), &row});
    }
    const bool by_text = kind > Field::Kind::kId && kind < Field::Kind::kNote;
    std::ranges::sort(order, [&](const Ranked& left, const Ranked& right) {
        if (left.trouble_ns != right.trouble_ns) return left.trouble_ns < right.trouble_ns;
        if (by_text && left.row->labels[field] != right.row->labels[field])
            return left.row->labels[field] < right.row->labels[field];
        if (left.value != right.value) return left.value < right.value;
        return left.key_start != right.key_start ? left.key_start > right.key_start
                                                 : left.row->key > right.row->key;
    });
    for (const Ranked& each : order) rows_.push_back(each.row);
    if (is_descending()) std::ranges::reverse(rows_);
    follow_selection();
}

void Browser::follow_selection() {
    const auto selected = std::ranges::find(rows_, level().selected, &Row::key);
    if (selected != rows_.end()) level().cursor = selected - rows_.begin();
    level().cursor = rows_.empty() ? 0 : std::min(level().cursor, rows_.size() - 1);
}

Browser::Request Browser::press(int key) {
    if (typed_time_) return edit_time(key);
    if (editing_) {
        edit_filter(key);
        return {};
    }
    if (move(key)) return {};
    if (help_scroll_) {
        help_scroll_.reset();
        return {};
    }
    if (navigate(key)) {
        relist();
        return {};
    }
    switch (key) {
        case 'q':
        case 'Q':
            return {.quit = true};
        case 'z':
            return {.zero = true};
        case '[':
            return {.move = Move{-1}};
        case ']':
            return {.move = Move{1}};
        case '{':
            return {.move = Move{-10}};
        case '}':
            return {.move = Move{10}};
        case 'n':
        case 'N':
            return {.move = Move{.findings = key == 'n' ? 1 : -1}};
        case '@':
            if (replaying_) typed_time_.emplace();
            break;
        case '?':
        case 'h':
            help_scroll_ = 0;
            break;
        case '/':
            editing_ = !level().place.is_detail();
            break;
        case ' ':
            paused_ = !paused_;
            break;
        case 'c':
            cumulative_ = !cumulative_;
            break;
        case '<':
        case ',':
            shift_sort(-1);
            break;
        case '>':
        case '.':
            shift_sort(1);
            break;
        case 'r':
            level().reversed = !level().reversed;
            reorder();
            break;
        default:
            break;
    }
    return {};
}

bool Browser::move(int key) {
    const std::optional<std::ptrdiff_t> distance =
        distance_of(key, static_cast<std::ptrdiff_t>(std::max<std::size_t>(page_, 2) - 1));
    if (!distance) return false;
    std::size_t& position = help_scroll_ ? *help_scroll_ : level().cursor;
    position = std::max<std::ptrdiff_t>(0, static_cast<std::ptrdiff_t>(position) + *distance);
    if (help_scroll_) return true;
    position = rows_.empty() ? 0 : std::min(position, rows_.size() - 1);
    if (!rows_.empty()) level().selected = rows_[position]->key;
    if (key == kKeyHome) level().selected.reset();
    return true;
}

bool Browser::navigate(int key) {
    std::vector<Level>& path = paths_.at(tab_);
    const auto* const keyed = key != 0 ? std::ranges::find(kTabs, key, &Tab::key) : kTabs.end();
    if (key >= '1' && key < '1' + static_cast<int>(kTabs.size())) {
        const std::size_t chosen = key - '1';
        if (std::exchange(tab_, chosen) == chosen) path.resize(1);
    } else if (key == kKeyTab || key == kKeyBackTab) {
        tab_ = (tab_ + (key == kKeyTab ? 1 : kTabs.size() - 1)) % kTabs.size();
    } else if (keyed != kTabs.end()) {
        return show_for_selection(keyed - kTabs.begin());
    } else if (key == 'g' && (level().place.focus || level().place.is_program())) {
        if (level().place.opened) path.pop_back();
        level() = {level().place, level().title};
        level().place.group++;
    } else if (key == 'g') {
        regroup(path[0].place.group + 1);
    } else if (key == 'e') {
        return show_evidence();
    } else if (key == 't' || key == 'H') {
        tab_ = kProgramsTab;
        regroup(paths_[tab_][0].place.needs_threads() ? kByProgram : kByThread);
    } else if (key == kKeyEnter || key == kKeyRight) {
        return go_down();
    } else if (key == kKeyEscape && !level().filter.empty()) {
        level().filter.clear();
    } else if ((key == kKeyEscape || key == kKeyLeft || key == kKeyBackspace) && path.size() > 1) {
        path.pop_back();
    } else {
        return false;
    }
    return true;
}

// The code is below whatever has nothing else below it.
bool Browser::go_down() {
    if (level().place.is_detail()) return show_for_selection(kCodeTab);
    if (rows_.empty()) return false;
    const Row& row = *rows_[level().cursor];
    if (!row.inside) return listing_.focus(row) && show_for_selection(kCodeTab);
    level().selected = row.key;
    paths_.at(tab_).push_back({*row.inside, title_of(row)});
    return true;
}

std::string Browser::title_of(const Row& row) const {
    if (listing_.fields[0].kind == Field::Kind::kId)
        return row.labels[1] + " (" + row.labels[0] + ')';
    const bool has_program = listing_.fields[0].heading == "PROGRAM" && row.labels.size() > 1;
    return row.labels[has_program && !row.labels[1].empty() ? 1 : 0];
}

// It goes on the present path, so that Esc leads back.
bool Browser::show_for_selection(std::size_t tab) {
    if (!frame_ || level().place.tab == tab) return false;
    const Row* row = rows_.empty() || level().place.is_detail() ? nullptr : rows_[level().cursor];
    const std::optional<Focus> own = row != nullptr ? listing_.focus(*row) : std::nullopt;
    const bool is_selected = own || (row != nullptr && row->inside);
    const Focus focus =
        own ? *own : focus_on(frame_->interval, is_selected ? *row->inside : level().place);
    std::string title = lowercase(kTabs[tab].name);
    if (is_selected && (focus.program || focus.call)) title += " of " + title_of(*row);
    if (is_selected) level().selected = row->key;
    paths_.at(tab_).push_back({{.tab = tab, .focus = focus}, title});
    return true;
}

bool Browser::show_evidence() {
    if (alarm_.finding() == nullptr) return false;
    const Finding& finding = *alarm_.finding();
    const Place place = evidence_for(finding);
    tab_ = place.tab;
    paths_.at(tab_).resize(1);
    if (place.program || place.process) paths_.at(tab_).push_back({place, finding.program.text()});
    if (!place.topic.empty()) paths_.at(tab_).push_back({place, std::string(place.topic)});
    return true;
}

void Browser::edit_filter(int key) {
    std::string& filter = level().filter;
    editing_ = key != kKeyEnter && key != kKeyEscape;
    if (key == kKeyEscape) filter.clear();
    if (!type_into(filter, key) && move(key)) return;
    reorder();
}

Browser::Request Browser::edit_time(int key) {
    std::string time = typed_time_.value_or("");
    type_into(time, key);
    typed_time_ = time;
    if (key == kKeyEnter || key == kKeyEscape) typed_time_.reset();
    return key == kKeyEnter && !time.empty() ? Request{.move = Move{.time = time}} : Request{};
}

void Browser::regroup(std::size_t group) {
    std::vector<Level>& path = paths_.at(tab_);
    path = {{{path[0].place.tab, group}}};
}

void Browser::shift_sort(int by) {
    const std::size_t count = listing_.fields.size();
    if (count == 0) return;
    level().sort = listing_.fields[(sort_field() + count + by) % count].heading;
    level().reversed = false;
    reorder();
}

}  // namespace systoll
