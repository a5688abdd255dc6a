#pragma once

#include <optional>
#include <string>

namespace systoll {

// Something that a kernel may not offer: its data, or the reason why there is none.
template <typename T>
struct Subject {
    std::optional<T> data;
    std::string unavailable;

    explicit operator bool() const { return data.has_value(); }
    const T* operator->() const { return &*data; }
};

}  // namespace systoll
