// Reads whatever has a `describe`, and throws at a value that is not of its type.
#pragma once

#include <concepts>
#include <limits>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "store/fields.h"

namespace systoll {

class Decoder {
public:
    using Json = nlohmann::json;

    explicit Decoder(const Json& object, const char* name = "a line")
        : object_(object), name_(name) {
        require(object.is_object());
    }

    template <typename T>
    void field(const char* name, T& value) {
        const auto found = object_.find(name);
        name_ = name;
        if (found != object_.end() && !found->is_null()) get(*found, value);
    }

private:
    // Squares of counts, in error bars, are the largest.
    static constexpr double kLargestReal = 1e38;

    void require(bool ok) const {
        if (!ok) throw Error(std::string(name_) + " has a value that it cannot have");
    }

    template <typename T>
    void get(const Json& json, T& value) {
        if constexpr (std::same_as<T, bool>) {
            require(json.is_boolean());
            value = json.get<bool>();
        } else if constexpr (std::same_as<T, double>) {
            require(json.is_number() && json.get<double>() >= 0 &&
                    json.get<double>() < kLargestReal);
            value = json.get<double>();
        } else if constexpr (std::is_integral_v<T>) {
            require(json.is_number_unsigned() &&
                    json.get<std::uint64_t>() <= std::numeric_limits<T>::max());
            value = json.get<T>();
        } else if constexpr (std::same_as<T, std::string>) {
            require(json.is_string());
            value = json.get_ref<const std::string&>();
        } else if constexpr (requires { value.has_value(); }) {
            get(json, value ? *value : value.emplace());
        } else if constexpr (requires { value.second; }) {
            require(json.is_array() && json.size() == 2);
            get(json[0], value.first);
            get(json[1], value.second);
        } else if constexpr (requires { value.begin(); }) {
            require(json.is_array());
            get_list(json, value);
        } else {
            Decoder inner(json, name_);
            describe(inner, value);
        }
    }

    // A later release may have more counters than this one knows.
    template <std::size_t kSize>
    void get_list(const Json& json, std::array<std::uint64_t, kSize>& counters) {
        for (std::size_t i = 0; i < kSize && i < json.size(); i++) get(json[i], counters[i]);
    }

    template <typename T>
    void get_list(const Json& json, std::vector<T>& items) {
        for (const Json& item : json) get(item, items.emplace_back());
    }

    template <typename Key, typename Value>
    void get_list(const Json& json, std::map<Key, Value>& items) {
        std::vector<std::pair<Key, Value>> pairs;
        get_list(json, pairs);
        items.insert(pairs.begin(), pairs.end());
    }

    void get_list(const Json& json, Cells& cells) {
        cells.reserve(json.size());
        std::int64_t next = 0;
        for (const Json& item : json) {
            require(item.is_number_integer() && next < ROW_CELLS);
            if (item.is_number_unsigned()) {
                if (item != 0)
                    cells.push_back({static_cast<std::uint32_t>(next), item.get<std::uint64_t>()});
                next++;
            } else {
                next -= std::max<std::int64_t>(item.get<std::int64_t>(), -ROW_CELLS);
            }
        }
    }

    const Json& object_;
    const char* name_;
};

}  // namespace systoll
