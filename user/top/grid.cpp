#include "top/grid.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "base/text.h"

namespace systoll {
namespace {

using enum Field::Kind;

constexpr std::size_t kFigureWidth = 7;
constexpr std::size_t kIdWidth = 8;
constexpr std::size_t kNameWidth = 16;
constexpr std::size_t kNarrowestName = 8;
constexpr std::size_t kNarrowestBar = 14;
constexpr std::size_t kBarWithNames = 21;
constexpr std::size_t kWidestBar = 61;

struct Part {
    Role role;
    const char* name;
    const char* short_name;
    double ns = 0;
};

// A task's bar is its account, without the idle time that would flatten the rest. A syscall's, or a
// task's without waits, is the time in calls.
std::vector<Part> parts_of(const Costs& costs) {
    if (!costs.account)
        return {
            {Role::kCrossing, "cross ", "crs", costs.sum(SUM_CROSSING_NS)},
            {Role::kKernel, "kernel ", "krn", costs.kernel_ns().value_or(0)},
            {Role::kIdle, "wait", "wait", costs.sum(SUM_BLOCKED_NS) + costs.sum(SUM_RUNNABLE_NS)}};
    return {{Role::kRunning, "CPU ", "cpu", costs.cpu_ns.value_or(0)},
            {Role::kHeldUp, "held ", "held", costs.account->held_up_ns},
            {Role::kUnknown, "unknown", "unk", costs.account->unknown_ns}};
}

double time_in(const std::vector<Part>& parts) {
    double ns = 0;
    for (const Part& part : parts) ns += part.ns;
    return ns;
}

}  // namespace

Grid::Grid(const Listing& listing, std::span<const Row* const> rows, std::size_t sort_field,
           const Canvas& canvas)
    : listing_(listing), sort_field_(sort_field), canvas_(canvas), widths_(listing.fields.size()) {
    // Names start at their usual width, so that the columns hold still as the rows change.
    std::vector<std::size_t> wanted(widths_.size());
    for (std::size_t i = 0; i < widths_.size() && listing.fields[i].kind != kFigure; i++) {
        const bool is_id = listing.fields[i].kind == kId;
        const bool is_minor = i > 1 || (i == 1 && listing.fields[0].kind != kId);
        wanted[i] = widths_[i] = is_id ? kIdWidth : is_minor ? kNarrowestName : kNameWidth;
        for (const Row* row : rows)
            wanted[i] = std::max(wanted[i], display_width(canvas.safe(row->labels[i])) + 1);
        if (is_minor) widths_[i] = std::min(wanted[i], kNameWidth + 4);
        if (!is_minor && !is_id && wanted[i] > kNameWidth + 1)
            widths_[i] = kNameWidth + kFigureWidth;
        if ((listing.fields[i].kind == kPath || listing.fields[i].kind == kCode) &&
            wanted[i] > widths_[i])
            widths_[i] = std::max(widths_[i], canvas.width * 3 / 8);
    }
    for (const Row* row : rows) {
        if (listing.has_bar && row->costs->account)
            longest_ns_ = std::max(longest_ns_, time_in(parts_of(*row->costs)));
    }
    bar_width_ = listing.has_bar && canvas.width >= 70 ? kNarrowestBar : 0;
    choose_figures(canvas.width);
    // The bar gives way before a program's name is cut below its usual width.
    if (listing.fields[0].kind == kId && used() > canvas.width + kFigureWidth) bar_width_ = 0;
    for (std::size_t i = widths_.size(); i-- > 0 && used() > canvas.width;) {
        if (listing.fields[i].kind != kFigure && widths_[i] > kNarrowestName)
            widths_[i] -= std::min(used() - canvas.width, widths_[i] - kNarrowestName);
    }
    for (std::size_t i = 0; i < widths_.size() && used() < canvas.width; i++) {
        if (wanted[i] > widths_[i])
            widths_[i] += std::min(canvas.width - used(), wanted[i] - widths_[i]);
    }
    if (bar_width_ > 0 && used() < canvas.width)
        bar_width_ = std::min(kWidestBar, bar_width_ + canvas.width - used());
}

void Grid::choose_figures(std::size_t room) {
    std::vector<std::pair<int, std::size_t>> order;
    for (std::size_t i = 0; i < widths_.size(); i++) {
        if (listing_.fields[i].kind == kFigure)
            order.emplace_back(i == sort_field_ ? -1 : listing_.fields[i].rank, i);
    }
    std::ranges::sort(order);
    for (const auto& [rank, i] : order) {
        const std::size_t width = std::max(kFigureWidth, listing_.fields[i].heading.size() + 2);
        if (rank > 0 && used() + width > room) return;
        widths_[i] = width;
    }
}

std::size_t Grid::used() const {
    return std::accumulate(widths_.begin(), widths_.end(), bar_width_);
}

std::string Grid::cell(std::size_t field, const std::string& text) const {
    const std::size_t width = widths_[field] - 1;
    const Field::Kind kind = listing_.fields[field].kind;
    if (kind == kId || kind == kFigure) return pad_left(text, width + 1);
    return ' ' + pad_right((kind == kPath ? clip_front : clip)(text, width), width);
}

Line Grid::heading(bool descending) const {
    const char* arrow = descending ? "v" : "^";
    if (canvas_.unicode) arrow = descending ? "▼" : "▲";
    Line line;
    for (std::size_t i = 0; i < widths_.size(); i++) {
        const bool sorted = i == sort_field_;
        if (widths_[i] > 0)
            line.add(cell(i, (sorted ? arrow : "") + std::string(listing_.fields[i].heading)),
                     sorted ? Role::kSorted : Role::kHeading);
    }
    if (bar_width_ > 0) {
        line.add(" ", Role::kHeading);
        for (const Part& part : parts_of(listing_.rows.empty() ? Costs{} : *listing_.rows[0].costs))
            line.add(canvas_.glyphs(part.role, 1), part.role)
                .add(bar_width_ >= kBarWithNames ? part.name : part.short_name, Role::kHeading);
    }
    return line.fit(canvas_.width, Role::kHeading);
}

Line Grid::line(const Row& row, bool selected) const {
    Line line;
    for (std::size_t i = 0; i < widths_.size(); i++) {
        if (widths_[i] == 0) continue;
        std::string text =
            cell(i, i < row.labels.size() ? canvas_.safe(row.labels[i]) : listing_.text(row, i));
        // A mark as well as a colour, for terminals that have no attributes.
        if (i == 0 && selected && text.starts_with(' ')) text[0] = '>';
        const std::size_t free = text.find_first_not_of('>');
        if (i == 0 && row.trouble_ns > 0 && text[free] == ' ') text[free] = '!';
        line.add(text, selected             ? Role::kSelected
                       : row.trouble_ns > 0 ? Role::kWarning
                                            : Role::kPlain);
    }
    if (bar_width_ > 0)
        line.add(" ").add(time_bar(*row.costs, bar_width_ - 1, canvas_, longest_ns_));
    return line.fit(canvas_.width);
}

Line time_bar(const Costs& costs, std::size_t width, const Canvas& canvas, double longest_ns) {
    const std::vector<Part> parts = parts_of(costs);
    const double total_ns = std::max(longest_ns, time_in(parts));
    Line bar;
    double so_far_ns = 0;
    for (std::size_t i = 0; i < parts.size() && total_ns > 0; i++) {
        so_far_ns += parts[i].ns;
        const auto end = static_cast<std::size_t>(std::lround(so_far_ns / total_ns * real(width)));
        bar.add(canvas.glyphs(parts[i].role, end - bar.width()), parts[i].role);
    }
    return bar;
}

}  // namespace systoll
