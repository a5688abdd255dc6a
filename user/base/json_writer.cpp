#include "base/json_writer.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "base/text.h"

namespace systoll {
namespace {

// Markup is escaped too, so that a document is inert inside a web page.
bool is_plain(char c) {
    return c >= 0x20 && c < 0x7f && c != '"' && c != '\\' && c != '<';
}

void append_escaped(std::string& out, const std::string& text) {
    for (std::size_t i = 0; i < text.size(); i++) {
        const auto byte = static_cast<unsigned char>(text[i]);
        if (byte == 0xc2 && static_cast<unsigned char>(text[i + 1]) < 0xa0) {
            out += fmt::format("\\u{:04x}", static_cast<unsigned char>(text[++i]));  // a C1 control
        } else if (is_plain(text[i]) || byte >= 0x80) {
            out += text[i];
        } else if (byte == '"' || byte == '\\') {
            out += {'\\', text[i]};
        } else {
            out += fmt::format("\\u{:04x}", byte);
        }
    }
}

template <typename... Args>
void append_number(std::string& out, Args... args) {
    std::array<char, 32> digits;  // NOLINT(cppcoreguidelines-pro-type-member-init)
    const char* end = std::to_chars(digits.begin(), digits.end(), args...).ptr;
    out.append(digits.data(), static_cast<std::size_t>(end - digits.data()));
}

}  // namespace

JsonWriter& JsonWriter::key(std::string_view name) {
    value(name);
    out_ += ':';
    first_ = true;
    return *this;
}

JsonWriter& JsonWriter::plain_key(std::string_view name) {
    separate();
    out_ += '"';
    out_ += name;
    out_ += '"';
    out_ += ':';
    first_ = true;
    return *this;
}

void JsonWriter::null() {
    separate();
    out_ += "null";
}

void JsonWriter::value(std::string_view text) {
    separate();
    out_ += '"';
    if (std::all_of(text.begin(), text.end(), [](char c) { return is_plain(c); })) {
        out_ += text;
    } else {
        append_escaped(out_, valid_utf8(text));
    }
    out_ += '"';
}

void JsonWriter::value(bool flag) {
    separate();
    out_ += flag ? "true" : "false";
}

void JsonWriter::value(double number) {
    if (!std::isfinite(number)) {
        null();
    } else if (std::abs(number) < 9e18 &&
               number == static_cast<double>(static_cast<std::int64_t>(number))) {
        signed_value(static_cast<std::int64_t>(number));
    } else {
        separate();
        append_number(out_, std::abs(number) < 0.1 ? number : std::round(number * 1000) / 1000);
    }
}

void JsonWriter::exact(double number) {
    separate();
    append_number(out_, std::isfinite(number) ? number : 0);
}

void JsonWriter::unsigned_value(std::uint64_t number) {
    separate();
    append_number(out_, number);
}

void JsonWriter::signed_value(std::int64_t number) {
    separate();
    append_number(out_, number);
}

void JsonWriter::separate() {
    if (!std::exchange(first_, false)) out_ += ',';
}

void JsonWriter::open(char bracket) {
    separate();
    out_ += bracket;
    first_ = true;
}

void JsonWriter::close(char bracket) {
    out_ += bracket;
    first_ = false;
}

}  // namespace systoll
