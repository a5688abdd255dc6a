// Aligned text tables that fit a width.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace systoll {

class TextTable {
public:
    enum class Kind : std::uint8_t {
        kNumber,  // right-aligned, never cut
        kName,    // gives way when the table is too wide
        kPath,    // likewise, but keeps its end
        kNote,    // the last column; wraps
    };

    static constexpr std::size_t kNarrowestNote = 22;
    static constexpr std::size_t kNumberWidth = 6;

    void add_column(std::string heading, Kind kind);
    // Cells may be text from outside.
    void add_row(const std::vector<std::string>& cells);

    [[nodiscard]] bool empty() const { return rows_.empty(); }
    [[nodiscard]] std::string render(std::size_t width) const;

private:
    [[nodiscard]] std::vector<std::size_t> column_widths(std::size_t width) const;
    [[nodiscard]] std::string render_row(const std::vector<std::string>& cells,
                                         const std::vector<std::size_t>& widths,
                                         std::size_t width) const;

    std::vector<std::string> headings_;
    std::vector<Kind> kinds_;
    std::vector<std::vector<std::string>> rows_;
};

}  // namespace systoll
