// What is to be drawn, apart from how. Colours are given by role.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace systoll {

enum class Role : std::uint8_t {
    kPlain,
    kLabel,
    kValue,
    kHeading,
    kSorted,  // the heading of the column that the rows are sorted by
    kSelected,
    kKey,
    kWarning,
    // The states of the account, in the colours that HTML gives them too.
    kCrossing,
    kKernel,
    kRunning,
    kHeldUp,
    kUnknown,
    kIdle,
};

struct StyledText {
    std::string text;  // printable
    Role role = Role::kPlain;
};

class Line {
public:
    Line& add(std::string text, Role role = Role::kPlain);
    Line& add(const Line& more);
    // Cuts it, or fills it with spaces in that role.
    Line& fit(std::size_t width, Role role = Role::kPlain);

    [[nodiscard]] std::size_t width() const { return width_; }
    [[nodiscard]] const std::vector<StyledText>& spans() const { return spans_; }
    [[nodiscard]] std::string text() const;

private:
    std::vector<StyledText> spans_;
    std::size_t width_ = 0;
};

using Screen = std::vector<Line>;

struct Canvas {
    std::size_t width = 80;
    std::size_t height = 24;
    bool unicode = true;

    // Text from outside, in characters that the terminal has.
    [[nodiscard]] std::string safe(std::string_view text) const;
    // Each part has a glyph of its own, so that a bar reads without colour.
    [[nodiscard]] std::string glyphs(Role part, std::size_t count) const;
    // The last `room` values, against the largest of them or `least_scale`.
    [[nodiscard]] std::string sparkline(const std::vector<double>& values, std::size_t room,
                                        double least_scale = 0) const;
};

}  // namespace systoll
