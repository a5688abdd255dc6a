// Turns a path within a filesystem into one that a user can open.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace systoll {

class Mounts {
public:
    // Takes the text of /proc/PID/mountinfo.
    explicit Mounts(std::string_view mountinfo);

    // Nothing if no mount shows that part of the filesystem. `device` is major << 20 | minor.
    [[nodiscard]] std::optional<std::string> resolve(std::uint32_t device,
                                                     const std::string& inner_path) const;

private:
    struct Mount {
        std::uint32_t device;
        std::string root;  // this and the next have no final slash
        std::string point;
    };
    std::vector<Mount> mounts_;
};

// As the kernel keeps it, which is not how stat gives it.
std::uint32_t device_number(std::uint64_t major, std::uint64_t minor);
// "254:0".
std::string device_name(std::uint64_t device);
// Joins the parts that the probes write: the last one first, each ending in a NUL.
std::string path_from_parts(std::string_view parts);

}  // namespace systoll
