// Writes whatever has a `describe`.
#pragma once

#include <algorithm>
#include <concepts>
#include <functional>

#include "base/json_writer.h"
#include "store/fields.h"

namespace systoll {

class Encoder {
public:
    explicit Encoder(JsonWriter& json) : json_(json) {}

    template <typename T>
    void field(std::string_view name, const T& value) {
        if (is_default(value)) return;
        json_.plain_key(name);
        put(value);
    }

    // Into the object that is open. `describe` serves both directions, and here changes nothing.
    template <typename T>
    void fields_of(const T& value) {
        describe(*this, const_cast<T&>(value));
    }

private:
    template <typename T>
    static bool is_default(const T& value) {
        if constexpr (std::is_arithmetic_v<T>) {
            return value == T{};
        } else if constexpr (requires { value.has_value(); }) {
            return !value.has_value();
        } else if constexpr (requires(T copy) { copy.fill(0); }) {
            return std::ranges::all_of(value, [](std::uint64_t item) { return item == 0; });
        } else if constexpr (requires { value.empty(); }) {
            return value.empty();
        } else {
            return false;
        }
    }

    template <typename T>
    void put(const T& value) {
        if constexpr (std::same_as<T, double>) {
            json_.exact(value);
        } else if constexpr (std::is_integral_v<T> || std::same_as<T, std::string>) {
            json_.value(value);
        } else if constexpr (requires { value.has_value(); }) {
            put(*value);
        } else if constexpr (requires { value.second; }) {
            json_.array([&] {
                put(value.first);
                put(value.second);
            });
        } else if constexpr (requires { value.begin(); }) {
            put_list(value);
        } else {
            json_.object([&] { fields_of(value); });
        }
    }

    template <typename T>
    void put_list(const T& items) {
        auto end = items.end();
        if constexpr (requires { std::tuple_size<T>::value; }) {
            while (end != items.begin() && *(end - 1) == 0) --end;
        }
        json_.array(
            [&] { std::for_each(items.begin(), end, [&](const auto& item) { put(item); }); });
    }

    // A negative number skips that many empty cells.
    void put_list(const Cells& cells) {
        json_.array([&] {
            std::int64_t next = 0;
            for (const Cell& cell : cells) {
                if (cell.index > next) json_.value(next - cell.index);
                json_.value(cell.count);
                next = cell.index + 1;
            }
        });
    }

    JsonWriter& json_;
};

// Writes a list as lines of its own, each of about 1 MiB at most.
class ListEncoder {
public:
    using Body = std::function<void(JsonWriter&)>;

    explicit ListEncoder(std::function<void(const Body&)> add_line)
        : add_line_(std::move(add_line)) {}

    template <typename Record>
    void list(const char* key, const std::vector<Record>& records) {
        for (auto next = records.begin(); next != records.end();) {
            add_line_([&](JsonWriter& json) {
                json.key(key).array([&] {
                    for (; next != records.end() && json.size() < kLineBytes; ++next)
                        json.object([&] { Encoder(json).fields_of(*next); });
                });
            });
        }
    }

private:
    static constexpr std::size_t kLineBytes = std::size_t{1} << 20;

    std::function<void(const Body&)> add_line_;
};

}  // namespace systoll
