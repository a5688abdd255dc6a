#include "base/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <clocale>
#include <cwchar>

namespace systoll {
namespace {

struct Character {
    char32_t code;
    std::size_t bytes;
    bool valid;
};

Character decode(std::string_view text) {
    const auto lead = static_cast<unsigned char>(text[0]);
    if (lead < 0x80) return {lead, 1, true};
    const Character broken{lead, 1, false};
    const std::size_t bytes = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
    if (lead < 0xc2 || lead > 0xf4 || text.size() < bytes) return broken;
    char32_t code = lead & (0x7fU >> bytes);
    for (std::size_t i = 1; i < bytes; i++) {
        const auto next = static_cast<unsigned char>(text[i]);
        if ((next & 0xc0) != 0x80) return broken;
        code = code << 6 | (next & 0x3f);
    }
    const bool overlong = (bytes == 3 && code < 0x800) || (bytes == 4 && code < 0x10000);
    const bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return overlong || surrogate || code > 0x10ffff ? broken : Character{code, bytes, true};
}

// Negative for what cannot be printed. Independent of the user's locale.
int columns_of(char32_t code) {
    if (code < 0xa0) return code >= 0x20 && code < 0x7f ? 1 : -1;
    const bool directional = code == 0x61c || code == 0x200e || code == 0x200f ||
                             (code >= 0x2028 && code <= 0x202e) ||
                             (code >= 0x2066 && code <= 0x2069);
    if (directional) return -1;
    static const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    if (utf8 == nullptr) return -1;
    const locale_t previous = uselocale(utf8);
    const int columns = wcwidth(static_cast<wchar_t>(code));
    uselocale(previous);
    return columns;
}

std::size_t width_of(const Character& character) {
    const int columns = columns_of(character.code);
    return columns < 0 ? 1 : static_cast<std::size_t>(columns);
}

std::string escape(std::string_view text, bool only_broken) {
    std::string out;
    while (!text.empty()) {
        const Character next = decode(text);
        const std::string_view bytes = text.substr(0, next.bytes);
        if (next.valid && (only_broken || columns_of(next.code) >= 0)) {
            out += bytes;
        } else {
            for (const char byte : bytes)
                out += fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
        }
        text.remove_prefix(next.bytes);
    }
    return out;
}

std::string padding(std::string_view text, std::size_t width) {
    std::string spaces(width - std::min(width, display_width(text)), ' ');
    return spaces;
}

}  // namespace

std::string printable(std::string_view text) {
    return escape(text, false);
}

std::string valid_utf8(std::string_view text) {
    return escape(text, true);
}

std::size_t display_width(std::string_view text) {
    std::size_t width = 0;
    while (!text.empty()) {
        const Character next = decode(text);
        width += width_of(next);
        text.remove_prefix(next.bytes);
    }
    return width;
}

std::string clip(std::string_view text, std::size_t width) {
    if (display_width(text) <= width) return std::string(text);
    if (width == 0) return {};
    std::size_t end = 0;
    for (std::size_t used = 0;;) {
        const Character next = decode(text.substr(end));
        used += width_of(next);
        if (used >= width) break;
        end += next.bytes;
    }
    return std::string(text.substr(0, end)) + '~';
}

std::string clip_front(std::string_view text, std::size_t width) {
    std::size_t left = display_width(text);
    if (left <= width) return std::string(text);
    if (width == 0) return {};
    while (left >= width) {
        const Character next = decode(text);
        left -= width_of(next);
        text.remove_prefix(next.bytes);
    }
    return '~' + std::string(text);
}

std::string pad_right(std::string_view text, std::size_t width) {
    return std::string(text) + padding(text, width);
}

std::string pad_left(std::string_view text, std::size_t width) {
    return padding(text, width).append(text);
}

std::string wrap(std::string_view text, std::size_t width, std::size_t indent) {
    std::string out;
    std::size_t column = 0;
    while (!text.empty()) {
        const std::size_t start = std::min(text.find_first_not_of(' '), text.size());
        std::string_view word = text.substr(0, text.find(' ', start));
        text.remove_prefix(word.size());
        if (column > indent && column + display_width(word) > width) {
            word.remove_prefix(start);
            out += '\n' + std::string(indent, ' ');
            column = indent;
        }
        out += word;
        column += display_width(word);
    }
    return out + '\n';
}

std::vector<std::string> split(std::string_view text, std::string_view separators) {
    std::vector<std::string> pieces;
    while (!text.empty()) {
        const std::size_t end = std::min(text.find_first_of(separators), text.size());
        if (end > 0) pieces.emplace_back(text.substr(0, end));
        text.remove_prefix(std::min(end + 1, text.size()));
    }
    return pieces;
}

std::string join(const std::vector<std::string>& pieces, std::string_view separator) {
    std::string out;
    for (const std::string& piece : pieces) {
        if (&piece != pieces.data()) out += separator;
        out += piece;
    }
    return out;
}

std::string_view trim(std::string_view text) {
    constexpr std::string_view kSpace = " \t\r\n";
    const std::size_t first = text.find_first_not_of(kSpace);
    if (first == std::string_view::npos) return {};
    return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

std::string lowercase(std::string_view text) {
    std::string out(text);
    for (char& letter : out)
        letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    return out;
}

std::string quoted_for_shell(std::string_view text) {
    const auto is_plain = [](unsigned char c) {
        return std::isalnum(c) != 0 ||
               std::string_view("/._-+").find(static_cast<char>(c)) != std::string_view::npos;
    };
    if (std::ranges::all_of(text, is_plain)) return std::string(text);
    std::string quoted = "'";
    for (const char c : text) quoted += c == '\'' ? "'\\''" : std::string(1, c);
    return quoted + '\'';
}

std::string_view last_part(std::string_view path) {
    return path.substr(path.rfind('/') + 1);
}

std::optional<std::uint64_t> to_number(std::string_view text) {
    std::uint64_t value = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
    if (error != std::errc() || end != text.end()) return std::nullopt;
    return value;
}

std::optional<std::string> field_of(std::string_view content, std::string_view key) {
    while (!content.empty()) {
        const std::string_view line = content.substr(0, content.find('\n'));
        content.remove_prefix(std::min(line.size() + 1, content.size()));
        if (!line.starts_with(key)) continue;
        const std::size_t value = line.find_first_not_of(" \t:", key.size());
        if (value == key.size()) continue;  // a longer key
        return value == std::string_view::npos ? "" : std::string(trim(line.substr(value)));
    }
    return std::nullopt;
}

}  // namespace systoll
