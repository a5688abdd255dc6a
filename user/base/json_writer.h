// Writes JSON straight into a string. A report holds a hundred thousand values on a busy host, and
// building a document tree for them would be most of systoll's own CPU time.
#pragma once

#include <charconv>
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
    JsonWriter& plain_key(std::string_view name) {
        separate();
        put('"');
        put(name);
        put("\":");
        first_ = true;
        return *this;
    }

    void null();
    void value(std::string_view text);
    void value(const char* text) { value(std::string_view(text)); }
    void value(bool flag);
    // Whole numbers print as integers, others to three decimals, infinities as null.
    void value(double number);
    // Reads back as the same number.
    void exact(double number);
    [[nodiscard]] std::size_t size() const { return size_; }
    void value(std::unsigned_integral auto number) { put_number(number); }
    void value(std::signed_integral auto number) { put_number(number); }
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
        put('\n');
        out_.resize(std::exchange(size_, 0));
        return std::exchange(out_, {});
    }

private:
    static constexpr std::size_t kLongestNumber = 32;

    // A string's own append is a call for every few bytes, which was a third of recording's cost.
    char* room_for(std::size_t bytes) {
        if (size_ + bytes > out_.size()) grow(bytes);
        return &out_[size_];
    }
    void grow(std::size_t bytes);
    void put(char c) {
        *room_for(1) = c;
        size_++;
    }
    void put(std::string_view text) {
        text.copy(room_for(text.size()), text.size());
        size_ += text.size();
    }
    template <typename... Args>
    void put_number(Args... args) {
        separate();
        char* const start = room_for(kLongestNumber);
        size_ += std::to_chars(start, start + kLongestNumber, args...).ptr - start;
    }
    void separate() {
        if (!std::exchange(first_, false)) put(',');
    }
    void open(char bracket) {
        separate();
        put(bracket);
        first_ = true;
    }
    void close(char bracket) {
        put(bracket);
        first_ = false;
    }

    std::string out_;
    std::size_t size_ = 0;  // of that, in use
    bool first_ = true;
};

}  // namespace systoll
