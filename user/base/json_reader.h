// Reads JSON with simdjson, whose header is too slow to compile for every file that needs this.
#pragma once

#include <absl/functional/function_ref.h>

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

namespace systoll {

// Valid until its parser's next document. What is not of the type asked for is absent.
class JsonValue {
public:
    [[nodiscard]] bool is_object() const;
    [[nodiscard]] std::optional<std::size_t> array_size() const;
    // Null is absent too.
    [[nodiscard]] std::optional<JsonValue> member(std::string_view key) const;
    // Empty unless that member is a string.
    [[nodiscard]] std::string_view text_of(std::string_view key) const;
    // Does nothing unless it is an array.
    void for_each(absl::FunctionRef<void(JsonValue)> visit) const;

    [[nodiscard]] std::optional<bool> flag() const;
    [[nodiscard]] std::optional<std::uint64_t> count() const;
    [[nodiscard]] std::optional<std::int64_t> integer() const;
    [[nodiscard]] std::optional<double> number() const;
    [[nodiscard]] std::optional<std::string_view> text() const;

    std::array<std::uintptr_t, 2> element;  // simdjson's
};

class JsonParser {
public:
    explicit JsonParser(std::size_t deepest = 1000);
    ~JsonParser();

    // Absent unless it is one whole document.
    std::optional<JsonValue> parse(std::string_view text);

private:
    struct Library;
    std::unique_ptr<Library> library_;
};

}  // namespace systoll
