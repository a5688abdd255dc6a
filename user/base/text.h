// String helpers, and making text from outside safe to show.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace systoll {

// Valid UTF-8 that a terminal will not interpret: control and direction characters and broken
// sequences become \xNN.
std::string printable(std::string_view text);
// Valid UTF-8, changing only broken sequences, which become \xNN.
std::string valid_utf8(std::string_view text);

// Terminal columns taken by printable text.
std::size_t display_width(std::string_view text);
// Cuts printable text to `width` columns, marking the cut with '~'.
std::string clip(std::string_view text, std::size_t width);
// Likewise but keeps the end, which says the most about a path.
std::string clip_front(std::string_view text, std::size_t width);
std::string pad_right(std::string_view text, std::size_t width);
std::string pad_left(std::string_view text, std::size_t width);
// Breaks at spaces. Lines after the first are indented. Ends with a newline.
std::string wrap(std::string_view text, std::size_t width, std::size_t indent = 0);

// The non-empty pieces between any of the separators.
std::vector<std::string> split(std::string_view text, std::string_view separators);
std::string join(const std::vector<std::string>& pieces, std::string_view separator);
std::string_view trim(std::string_view text);
std::string lowercase(std::string_view text);
// As one word of a command.
std::string quoted_for_shell(std::string_view text);
// What follows the last slash.
std::string_view last_part(std::string_view path);
std::optional<std::uint64_t> to_number(std::string_view text);

// The rest of the line that starts with `key`, in files such as /proc/vmstat and /proc/PID/status.
std::optional<std::string> field_of(std::string_view content, std::string_view key);

}  // namespace systoll
