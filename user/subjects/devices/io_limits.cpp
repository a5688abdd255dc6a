#include "subjects/devices/io_limits.h"

#include <fmt/format.h>

#include <vector>

#include "base/fd.h"
#include "base/text.h"

namespace systoll {

std::string io_limits_of(std::string cgroup, std::uint32_t device) {
    const std::string number = fmt::format("{}:{}", device >> 20, device % (1U << 20));
    std::vector<std::string> on_device;
    std::vector<std::string> on_others;
    for (; cgroup.starts_with('/'); cgroup.resize(cgroup.rfind('/'))) {
        const std::string path =
            fmt::format("/sys/fs/cgroup{}/io.max", cgroup == "/" ? "" : cgroup);
        for (const std::string& line : split(read_file(path).value_or(""), "\n")) {
            std::vector<std::string> words = split(line, " ");
            std::erase_if(words, [](const std::string& word) { return word.ends_with("=max"); });
            const bool is_on_device = std::erase(words, number) > 0;
            (is_on_device ? on_device : on_others)
                .push_back(fmt::format("{} in {}", fmt::join(words, " "), path));
        }
    }
    return fmt::format("{}", fmt::join(on_device.empty() ? on_others : on_device, "; "));
}

}  // namespace systoll
