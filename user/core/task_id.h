#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>

namespace systoll {

// An id alone is not an identity: the kernel reuses ids. Id 0 stands for many tasks.
struct TaskId {
    std::uint32_t id = 0;
    std::uint64_t start_ns = 0;

    // The dead tasks of one name in one cgroup. The hash is FNV-1a, and is kept in recordings.
    static TaskId exited(const std::string& comm, const std::string& cgroup = "") {
        std::uint64_t hash = 0xcbf29ce484222325;
        const std::string key = cgroup.empty() ? comm : comm + '\0' + cgroup;
        for (const unsigned char byte : key) hash = (hash ^ byte) * 0x100000001b3;
        return {0, hash >> 12 | 1};
    }

    // The light tasks of one cgroup, dead or alive, in a thinned Sample.
    static TaskId others(const std::string& cgroup) { return {0, exited("", cgroup).start_ns + 1}; }

    auto operator<=>(const TaskId&) const = default;
    // The owner of what found no room in the kernel's tables.
    [[nodiscard]] bool is_overflow() const { return id == 0 && start_ns == 0; }
    [[nodiscard]] bool is_exited_group() const { return id == 0 && start_ns != 0; }
    [[nodiscard]] std::optional<std::uint32_t> shown() const {
        return id == 0 ? std::nullopt : std::optional(id);
    }
    [[nodiscard]] std::string text() const {
        if (id != 0) return std::to_string(id);
        return start_ns % 2 == 0 ? "-" : "exited";
    }
};

inline std::string task_name(TaskId id, const std::string& comm) {
    return id.is_overflow() ? "(overflow)" : comm;
}

}  // namespace systoll
