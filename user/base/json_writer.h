// Writes JSON straight into a string. A report holds a hundred thousand values on a busy host, and
// building a document tree for them would be most of systoll's own CPU time.
#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace systoll {

class JsonWriter {
public:
    JsonWriter& key(std::string_view name);
    // For one of our own, which needs no escapes.
    JsonWriter& plain_key(std::string_view name);

    void null();
    void value(std::string_view text);
    void value(const char* text) { value(std::string_view(text)); }
    void value(bool flag);
    // Whole numbers print as integers, others to three decimals, infinities as null.
    void value(double number);
    // Reads back as the same number.
    void exact(double number);
    [[nodiscard]] std::size_t size() const { return out_.size(); }
    void value(std::unsigned_integral auto number) { unsigned_value(number); }
    void value(std::signed_integral auto number) { signed_value(number); }
    template <typename T>
    void value(const std::optional<T>& maybe) {
        if (maybe) {
            value(*maybe);
        } else {
            null();
        }
    }

    template <typename T>
    void field(std::string_view name, const T& content) {
        key(name).value(content);
    }

    template <typename Body>
    void object(const Body& body) {
        open('{');
        body();
        close('}');
    }

    template <typename Body>
    void array(const Body& body) {
        open('[');
        body();
        close(']');
    }

    // An array with one object for each item, whose fields `body` writes.
    template <typename Range, typename Body>
    void objects(const Range& items, const Body& body) {
        array([&] {
            for (const auto& item : items) object([&] { body(item); });
        });
    }

    // The document, ending in a newline.
    std::string finish() {
        out_ += '\n';
        return std::move(out_);
    }

private:
    void separate();
    void open(char bracket);
    void close(char bracket);
    void unsigned_value(std::uint64_t number);
    void signed_value(std::int64_t number);

    std::string out_;
    bool first_ = true;
};

}  // namespace systoll
