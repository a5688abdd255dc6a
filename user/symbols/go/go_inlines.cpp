#include "symbols/go/go_inlines.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "symbols/go/go_table.h"

namespace systoll {
namespace {

constexpr std::size_t kDeepestInlining = 16;

// Zeros past the end of the file.
std::string bytes_at(const Fd& file, std::uint64_t offset, std::size_t count) {
    std::string bytes(count, '\0');
    std::ignore = pread(file.get(), bytes.data(), count, static_cast<off_t>(offset));
    return bytes;
}

}  // namespace

const GoInlines::Host* GoInlines::host_at(std::uint64_t address) const {
    const auto next = std::ranges::upper_bound(hosts, address - text_start, {}, &Host::start);
    return next != hosts.begin() && address - text_start < next[-1].end ? &next[-1] : nullptr;
}

std::vector<std::string> GoInlines::names_at(const Host& host, std::uint64_t address,
                                             const Fd& file) const {
    // A step takes at most four bytes for each byte of code.
    const std::string indexes =
        bytes_at(file, steps + host.steps,
                 std::min<std::size_t>(4UL * (host.end - host.start), kMostStepBytes));
    // The layout is inlinedCall in Go's runtime package.
    const std::size_t words = is_before_120 ? 5 : 4;
    std::vector<std::string> found;
    for (std::uint64_t offset = address - text_start - host.start;
         offset < host.end - host.start && found.size() < kDeepestInlining;) {
        std::uint64_t end = 0;
        const std::optional<std::uint32_t> index =
            go_value_at(indexes, offset / instruction_bytes, end);
        if (!index) return found;
        std::array<std::uint32_t, 5> call{};
        bytes_at(file, calls + host.calls + 4 * words * *index, sizeof(call))
            .copy(reinterpret_cast<char*>(call.data()), sizeof(call));
        // A name follows the zero that ends the one before it.
        const std::string text =
            bytes_at(file, names + call[is_before_120 ? 3 : 1] - 1, kLongestGoName);
        if (text[0] != '\0' || text[1] == '\0') break;
        found.emplace_back(text.c_str() + 1);
        offset = call[is_before_120 ? 4 : 2];
    }
    return {};
}

}  // namespace systoll
