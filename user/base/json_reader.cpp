#include "base/json_reader.h"

#include <simdjson.h>

#include <bit>

namespace systoll {
namespace {

namespace dom = simdjson::dom;

JsonValue wrap(dom::element element) {
    return std::bit_cast<JsonValue>(element);
}

template <typename T>
std::optional<T> as(const JsonValue& value) {
    T result{};
    if (std::bit_cast<dom::element>(value).get(result) != simdjson::SUCCESS) return std::nullopt;
    return result;
}

}  // namespace

bool JsonValue::is_object() const {
    return as<dom::object>(*this).has_value();
}

std::optional<std::size_t> JsonValue::array_size() const {
    const std::optional<dom::array> array = as<dom::array>(*this);
    return array ? std::optional(array->size()) : std::nullopt;
}

std::optional<JsonValue> JsonValue::member(std::string_view key) const {
    dom::element found;
    if (std::bit_cast<dom::element>(*this).at_key(key).get(found) != simdjson::SUCCESS ||
        found.is_null())
        return std::nullopt;
    return wrap(found);
}

std::string_view JsonValue::text_of(std::string_view key) const {
    const std::optional<JsonValue> found = member(key);
    return found ? found->text().value_or("") : "";
}

void JsonValue::for_each(absl::FunctionRef<void(JsonValue)> visit) const {
    if (const std::optional<dom::array> array = as<dom::array>(*this)) {
        for (const dom::element item : *array) visit(wrap(item));
    }
}

bool JsonValue::read_counts(std::span<std::uint64_t> counts) const {
    const std::optional<dom::array> array = as<dom::array>(*this);
    if (!array) return false;
    auto next = counts.begin();
    for (const dom::element item : *array) {
        if (next == counts.end()) break;
        if (item.get(*next++) != simdjson::SUCCESS) return false;
    }
    return true;
}

std::optional<bool> JsonValue::flag() const {
    return as<bool>(*this);
}

std::optional<std::uint64_t> JsonValue::count() const {
    return as<std::uint64_t>(*this);
}

std::optional<std::int64_t> JsonValue::integer() const {
    return as<std::int64_t>(*this);
}

std::optional<double> JsonValue::number() const {
    return as<double>(*this);
}

std::optional<std::string_view> JsonValue::text() const {
    return as<std::string_view>(*this);
}

bool JsonMembers::read(JsonValue object) {
    const std::optional<dom::object> members = as<dom::object>(object);
    if (!members) return false;
    for (const auto [key, value] : *members) {
        if (value.is_null()) continue;
        members_.emplace_back(key, wrap(value));
        key_bits_ |= bit_of(key);
    }
    return true;
}

struct JsonParser::Library : dom::parser {};

JsonParser::JsonParser(std::size_t deepest) : library_(std::make_unique<Library>()) {
    if (library_->allocate(0, deepest + 1) != simdjson::SUCCESS) throw std::bad_alloc();
}

JsonParser::~JsonParser() = default;

std::optional<JsonValue> JsonParser::parse(std::string_view text) {
    dom::element root;
    if (text.empty() || library_->parse(text.data(), text.size()).get(root) != simdjson::SUCCESS)
        return std::nullopt;
    return wrap(root);
}

}  // namespace systoll
