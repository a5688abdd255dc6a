// Reads JSON with simdjson, whose header is too slow to compile for every file that needs this.
#pragma once

#include <absl/container/inlined_vector.h>
#include <absl/functional/function_ref.h>

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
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

    // Reads an array's first items. Returns false unless it is one, and those are counts.
    [[nodiscard]] bool read_counts(std::span<std::uint64_t> counts) const;

    [[nodiscard]] std::optional<bool> flag() const;
    [[nodiscard]] std::optional<std::uint64_t> count() const;
    [[nodiscard]] std::optional<std::int64_t> integer() const;
    [[nodiscard]] std::optional<double> number() const;
    [[nodiscard]] std::optional<std::string_view> text() const;

    std::array<std::uintptr_t, 2> element;  // simdjson's
};

// An object's members, for a reader that asks for many more than it has.
class JsonMembers {
public:
    // Returns false unless it is an object.
    bool read(JsonValue object);

    // Null if it is absent, or null.
    [[nodiscard, gnu::always_inline]] const JsonValue* find(std::string_view key) const {
        if ((key_bits_ & bit_of(key)) == 0) return nullptr;
        for (const auto& [name, value] : members_) {
            if (name == key) return &value;
        }
        return nullptr;
    }

private:
    // A hash that the compiler works out for a literal.
    static std::uint64_t bit_of(std::string_view key) {
        return 1ULL << (key.empty()
                            ? 0
                            : (key.size() + 5 * std::size_t{static_cast<unsigned char>(key[0])}) %
                                  64);
    }

    absl::InlinedVector<std::pair<std::string_view, JsonValue>, 16> members_;
    std::uint64_t key_bits_ = 0;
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
