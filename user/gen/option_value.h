// The value of one of gen io's options, in fio's units. The readers throw a usage Error.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gen/io_options.h"

namespace systoll {

class OptionValue {
public:
    OptionValue(std::optional<std::string> text, std::vector<std::string>& notes)
        : text_(std::move(text)), notes_(notes) {}

    [[nodiscard]] bool is_given() const { return text_.has_value(); }
    [[nodiscard]] const std::string& text() const;
    // 0 or 1. With no value, it is on.
    [[nodiscard]] bool flag() const;
    [[nodiscard]] std::uint64_t count(std::uint64_t least, std::uint64_t most) const;
    [[nodiscard]] std::uint64_t bytes() const;
    // Bytes, a percentage, or a multiple of the memory that this process may use: "10xram".
    [[nodiscard]] Extent extent() const;
    // `bare_ns` is the unit of a bare number.
    [[nodiscard]] std::uint64_t time_ns(std::uint64_t bare_ns = kSecond) const;
    // Between colons. A colon within a path is written "\:".
    [[nodiscard]] std::vector<std::string> paths() const;
    [[nodiscard]] std::vector<OptionValue> parts(std::string_view separators) const;
    // "A" is for both directions, and "A,B" has one for each. An empty one is absent.
    [[nodiscard]] ByDirection<std::optional<OptionValue>> by_direction() const;

    void note(std::string text) const { notes_.push_back(std::move(text)); }

private:
    [[nodiscard]] OptionValue with(std::string_view text) const;
    [[nodiscard]] std::uint64_t number() const;

    std::optional<std::string> text_;
    std::vector<std::string>& notes_;
};

}  // namespace systoll
