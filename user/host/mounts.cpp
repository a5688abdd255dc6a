#include "host/mounts.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <tuple>

#include "base/text.h"

namespace systoll {
namespace {

constexpr int kMinorBits = 20;

// The kernel writes spaces, newlines and backslashes as three octal digits.
std::string unescape(const std::string& field) {
    std::string path;
    for (std::size_t i = 0; i < field.size(); i++) {
        auto byte = static_cast<unsigned char>(field[i]);
        if (byte == '\\' && i + 3 < field.size()) {
            std::from_chars(&field[i + 1], &field[i + 4], byte, 8);
            i += 3;
        }
        path += static_cast<char>(byte);
    }
    return path == "/" ? "" : path;
}

bool is_within(const std::string& path, const std::string& folder) {
    return path.starts_with(folder) && (path.size() == folder.size() || path[folder.size()] == '/');
}

}  // namespace

Mounts::Mounts(std::string_view mountinfo) {
    for (const std::string& line : split(mountinfo, "\n")) {
        const std::vector<std::string> fields = split(line, " ");
        const std::vector<std::string> numbers = split(fields.size() > 4 ? fields[2] : "", ":");
        if (numbers.size() != 2) continue;
        mounts_.push_back(
            {device_number(to_number(numbers[0]).value_or(0), to_number(numbers[1]).value_or(0)),
             unescape(fields[3]), unescape(fields[4])});
    }
    // The mount of the whole filesystem is preferred to a bind mount of a part.
    std::ranges::sort(mounts_, {}, [](const Mount& mount) {
        return std::tuple(mount.device, mount.root.size(), mount.point.size());
    });
}

std::optional<std::string> Mounts::resolve(std::uint32_t device,
                                           const std::string& inner_path) const {
    for (const Mount& mount : mounts_) {
        if (mount.device == device && is_within(inner_path, mount.root))
            return mount.point + inner_path.substr(mount.root.size());
    }
    return std::nullopt;
}

std::uint32_t device_number(std::uint64_t major, std::uint64_t minor) {
    return static_cast<std::uint32_t>(major << kMinorBits | minor);
}

std::string device_name(std::uint64_t device) {
    return fmt::format("{}:{}", device >> kMinorBits, device & ((1 << kMinorBits) - 1));
}

std::string path_from_parts(std::string_view parts) {
    std::string path;
    for (const std::string& part : split(parts, std::string_view("\0", 1)))
        path.insert(0, '/' + part);
    return path;
}

}  // namespace systoll
