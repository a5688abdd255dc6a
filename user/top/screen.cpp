#include "top/screen.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <utility>

#include "base/text.h"

namespace systoll {

Line& Line::add(std::string text, Role role) {
    width_ += display_width(text);
    spans_.push_back({std::move(text), role});
    return *this;
}

Line& Line::add(const Line& more) {
    for (const StyledText& span : more.spans_) add(span.text, span.role);
    return *this;
}

Line& Line::fit(std::size_t width, Role role) {
    if (width_ > width) {
        width_ = 0;
        for (const StyledText& span : std::exchange(spans_, {}))
            add(clip(span.text, width - width_), span.role);
    }
    return add(std::string(width - width_, ' '), role);
}

std::string Line::text() const {
    std::string all;
    for (const StyledText& span : spans_) all += span.text;
    return all;
}

std::string Canvas::safe(std::string_view text) const {
    if (unicode) return printable(text);
    std::string ascii;
    for (const char byte : printable(text)) {
        const auto code = static_cast<unsigned char>(byte);
        ascii += code < 0x80 ? std::string(1, byte) : fmt::format("\\x{:02x}", code);
    }
    return ascii;
}

std::string Canvas::glyphs(Role part, std::size_t count) const {
    const char* glyph = unicode ? "·" : ".";
    if (part == Role::kRunning) glyph = unicode ? "▒" : "=";
    if (part == Role::kKernel) glyph = unicode ? "▓" : "+";
    if (part == Role::kCrossing) glyph = unicode ? "▚" : "%";
    if (part == Role::kHeldUp) glyph = unicode ? "█" : "#";
    if (part == Role::kUnknown) glyph = unicode ? "░" : "-";
    std::string text;
    for (std::size_t i = 0; i < count; i++) text += glyph;
    return text;
}

std::string Canvas::sparkline(const std::vector<double>& values, std::size_t room,
                              double least_scale) const {
    // Never a full block, which would run into the line above.
    constexpr std::array kBlocks{"▁", "▂", "▃", "▄", "▅", "▆"};
    constexpr std::array kAscii{"_", ".", "-", "=", "*", "#"};
    const std::span<const double> shown = std::span(values).last(std::min(room, values.size()));
    double scale = least_scale;
    for (const double value : shown) scale = std::max(scale, value);
    std::string text;
    for (const double value : shown) {
        const auto level = value > 0 ? static_cast<std::size_t>(std::ceil(5 * value / scale)) : 0;
        text += (unicode ? kBlocks : kAscii).at(std::min<std::size_t>(level, 5));
    }
    return text + std::string(room - shown.size(), ' ');
}

}  // namespace systoll
