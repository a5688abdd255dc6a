// Reads whatever has a `describe`, and throws at a value that is not of its type.
#pragma once

#include <concepts>
#include <limits>

#include "base/error.h"
#include "base/json_reader.h"
#include "store/fields.h"

namespace systoll {

class Decoder {
public:
    explicit Decoder(JsonValue object, std::string_view name = "a line") : name_(name) {
        require(members_.read(object));
    }

    template <typename T>
    [[gnu::always_inline]] void field(std::string_view name, T& value) {
        if (const JsonValue* found = members_.find(name)) {
            name_ = name;
            get(*found, value);
        }
    }

    template <typename... Values>
    void fields_of(Values&... values) {
        (describe(*this, values), ...);
    }

private:
    // Squares of counts, in error bars, are the largest.
    static constexpr double kLargestReal = 1e38;

    static constexpr std::size_t kMostReserved = 1024;

    [[noreturn, gnu::noinline]] void refuse() const {
        throw Error(std::string(name_) + " has a value that it cannot have");
    }
    void require(bool ok) const {
        if (!ok) refuse();
    }

    template <typename T>
    [[nodiscard]] T present(const std::optional<T>& value) const {
        require(value.has_value());
        return value.value_or(T{});
    }

    template <typename T>
    void get(JsonValue json, T& value) {
        if constexpr (std::same_as<T, bool>) {
            value = present(json.flag());
        } else if constexpr (std::same_as<T, double>) {
            value = present(json.number());
            require(value >= 0 && value < kLargestReal);
        } else if constexpr (std::is_integral_v<T>) {
            const std::uint64_t count = present(json.count());
            require(count <= std::numeric_limits<T>::max());
            value = static_cast<T>(count);
        } else if constexpr (std::same_as<T, std::string>) {
            value = present(json.text());
        } else if constexpr (requires { value.has_value(); }) {
            get(json, value ? *value : value.emplace());
        } else if constexpr (requires { value.second; }) {
            require(json.array_size() == 2);
            bool is_first = true;
            json.for_each([&](JsonValue item) {
                std::exchange(is_first, false) ? get(item, value.first) : get(item, value.second);
            });
        } else if constexpr (requires { value.begin(); }) {
            get_list(json, value);
        } else {
            Decoder(json, name_).fields_of(value);
        }
    }

    // A later release may have more counters than this one knows.
    template <std::size_t kSize>
    void get_list(JsonValue json, std::array<std::uint64_t, kSize>& counters) {
        require(json.read_counts(counters));
    }

    template <typename T>
    void get_list(JsonValue json, std::vector<T>& items) {
        items.reserve(std::min(present(json.array_size()), kMostReserved));
        json.for_each([&](JsonValue item) { get(item, items.emplace_back()); });
    }

    template <typename Key, typename Value>
    void get_list(JsonValue json, std::map<Key, Value>& items) {
        std::vector<std::pair<Key, Value>> pairs;
        get_list(json, pairs);
        items.insert(pairs.begin(), pairs.end());
    }

    void get_list(JsonValue json, Cells& cells) {
        cells.reserve(std::min<std::size_t>(present(json.array_size()), ROW_CELLS));
        std::int64_t next = 0;
        json.for_each([&](JsonValue item) {
            require(next < ROW_CELLS);
            if (const std::optional<std::uint64_t> count = item.count()) {
                if (*count != 0) cells.push_back({static_cast<std::uint32_t>(next), *count});
                next++;
            } else {
                next -= std::max<std::int64_t>(present(item.integer()), -ROW_CELLS);
            }
        });
    }

    JsonMembers members_;
    std::string_view name_;
};

}  // namespace systoll
