#include "render/text_table.h"

#include <algorithm>
#include <numeric>

#include "base/text.h"

namespace systoll {
namespace {

constexpr std::size_t kNarrowestName = 8;

// A word that is too long to wrap is a path.
std::string with_words_within(const std::string& text, std::size_t room) {
    std::vector<std::string> words = split(text, " ");
    for (std::string& word : words) word = clip_front(word, room);
    return join(words, " ");
}

}  // namespace

void TextTable::add_column(std::string heading, Kind kind) {
    headings_.push_back(std::move(heading));
    kinds_.push_back(kind);
}

void TextTable::add_row(const std::vector<std::string>& cells) {
    std::vector<std::string>& row = rows_.emplace_back();
    for (const std::string& cell : cells) row.push_back(printable(cell));
}

std::vector<std::size_t> TextTable::column_widths(std::size_t width) const {
    std::vector<std::size_t> widths;
    for (std::size_t i = 0; i < kinds_.size(); i++) {
        std::size_t widest = std::max(headings_[i].size(), kNumberWidth);
        for (const auto& row : rows_) widest = std::max(widest, display_width(row[i]));
        widths.push_back(kinds_[i] == Kind::kNote ? kNarrowestNote : widest);
    }
    std::size_t total = std::accumulate(widths.begin(), widths.end(), widths.size() - 1);
    // From the right, so that a path gives way before the names in front of it.
    for (std::size_t i = kinds_.size(); i-- > 0 && total > width;) {
        if (kinds_[i] == Kind::kNumber || kinds_[i] == Kind::kNote || widths[i] <= kNarrowestName)
            continue;
        const std::size_t cut = std::min(total - width, widths[i] - kNarrowestName);
        widths[i] -= cut;
        total -= cut;
    }
    return widths;
}

std::string TextTable::render_row(const std::vector<std::string>& cells,
                                  const std::vector<std::size_t>& widths, std::size_t width) const {
    std::string line;
    for (std::size_t i = 0; i < cells.size(); i++) {
        if (kinds_[i] == Kind::kNote) {
            if (cells[i].empty()) break;
            line += "  ";
            const std::size_t indent = display_width(line);
            const std::size_t room = std::max(width, indent + kNarrowestNote - 1) - indent;
            return line +
                   join(split(wrap(with_words_within(cells[i], room), room), "\n"),
                        '\n' + std::string(indent, ' ')) +
                   '\n';
        }
        if (i > 0) line += ' ';
        if (kinds_[i] == Kind::kNumber) {
            line += pad_left(cells[i], widths[i]);
        } else {
            line += pad_right((kinds_[i] == Kind::kPath ? clip_front : clip)(cells[i], widths[i]),
                              widths[i]);
        }
    }
    return line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
}

std::string TextTable::render(std::size_t width) const {
    const std::vector<std::size_t> widths = column_widths(width);
    std::string text = render_row(headings_, widths, width);
    for (const auto& row : rows_) text += render_row(row, widths, width);
    return text;
}

}  // namespace systoll
