#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>

namespace systoll {

// An id alone is not an identity: the kernel reuses ids.
struct TaskId {
    std::uint32_t id = 0;
    std::uint64_t start_ns = 0;

    auto operator<=>(const TaskId&) const = default;
    // The owner of what found no room in the kernel's tables.
    [[nodiscard]] bool is_overflow() const { return id == 0; }
    [[nodiscard]] std::optional<std::uint32_t> shown() const {
        return is_overflow() ? std::nullopt : std::optional(id);
    }
    [[nodiscard]] std::string text() const { return is_overflow() ? "-" : std::to_string(id); }
};

inline std::string task_name(TaskId id, const std::string& comm) {
    return id.is_overflow() ? "(overflow)" : comm;
}

}  // namespace systoll
