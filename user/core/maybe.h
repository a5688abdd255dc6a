#pragma once

#include <any>
#include <atomic>
#include <optional>
#include <string>
#include <vector>

namespace systoll {

// Something that a kernel may not offer: its data, or the reason why there is none.
template <typename T>
struct Maybe {
    std::optional<T> data;
    std::string unavailable;

    explicit operator bool() const { return data.has_value(); }
    const T* operator->() const { return &*data; }
    const T& operator*() const { return *data; }
};

// The part of a Sample for a subject whose counts are all in rows.
struct InRows {
    void extend(const InRows& /*later*/) {}
};

// One Maybe of each type, so that a subject can keep its own data in a Sample or an Interval.
class Parts {
public:
    template <typename T>
    Maybe<T>& of() {
        if (parts_.size() <= place<T>()) parts_.resize(place<T>() + 1);
        std::any& part = parts_[place<T>()];
        return part.has_value() ? *std::any_cast<Maybe<T>>(&part) : part.emplace<Maybe<T>>();
    }

    template <typename T>
    [[nodiscard]] const Maybe<T>& of() const {
        static const Maybe<T> nothing;
        const auto* part =
            place<T>() < parts_.size() ? std::any_cast<Maybe<T>>(&parts_[place<T>()]) : nullptr;
        return part != nullptr ? *part : nothing;
    }

private:
    template <typename T>
    static std::size_t place() {
        static const std::size_t index = types_++;
        return index;
    }

    static inline std::atomic<std::size_t> types_;
    std::vector<std::any> parts_;
};

}  // namespace systoll
