#include "subjects/requests/overflows.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/fd.h"
#include "base/text.h"

namespace systoll {

// The file begins with a line of TCP's names, and then one of their values.
std::uint64_t listen_overflows(std::uint32_t pid) {
    std::optional<std::string> text = read_file(fmt::format("/proc/{}/net/netstat", pid));
    if (!text) text = read_file("/proc/net/netstat");
    const std::vector<std::string> lines = split(text.value_or(""), "\n");
    if (lines.size() < 2) return 0;
    const std::vector<std::string> names = split(lines[0], " ");
    const std::vector<std::string> values = split(lines[1], " ");
    const auto place =
        static_cast<std::size_t>(std::ranges::find(names, "ListenOverflows") - names.begin());
    return place < values.size() ? std::stoull(values[place]) : 0;
}

}  // namespace systoll
