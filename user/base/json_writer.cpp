#include "base/json_writer.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace systoll {
namespace {

// Markup is escaped too, so that a document is inert inside a web page.
bool is_plain(char c) {
    return c >= 0x20 && c < 0x7f && c != '"' && c != '\\' && c != '<';
}

std::string escaped(const std::string& text) {
    std::string out;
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
    return out;
}

}  // namespace

JsonWriter& JsonWriter::key(std::string_view name) {
    value(name);
    put(':');
    first_ = true;
    return *this;
}

void JsonWriter::null() {
    separate();
    put("null");
}

void JsonWriter::value(std::string_view text) {
    separate();
    put('"');
    if (std::all_of(text.begin(), text.end(), [](char c) { return is_plain(c); })) {
        put(text);
    } else {
        put(escaped(valid_utf8(text)));
    }
    put('"');
}

void JsonWriter::value(bool flag) {
    separate();
    put(flag ? "true" : "false");
}

void JsonWriter::value(double number) {
    if (!std::isfinite(number)) {
        null();
    } else if (std::abs(number) < 9e18 &&
               number == static_cast<double>(static_cast<std::int64_t>(number))) {
        put_number(static_cast<std::int64_t>(number));
    } else {
        put_number(std::abs(number) < 0.1 ? number : std::round(number * 1000) / 1000);
    }
}

void JsonWriter::exact(double number) {
    // Written out in digits, it would be taken for an integer that does not fit.
    if (std::isfinite(number) && std::abs(number) > 9e18)
        return put_number(number, std::chars_format::scientific);
    put_number(std::isfinite(number) ? number : 0);
}

void JsonWriter::grow(std::size_t bytes) {
    // Only what is about to be used is touched, however much the string sets aside.
    constexpr std::size_t kMostAhead = 16384;
    out_.resize(size_ + bytes + std::min(size_, kMostAhead));
}

}  // namespace systoll
