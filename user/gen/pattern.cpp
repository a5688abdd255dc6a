#include "gen/pattern.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <string_view>

namespace systoll {
namespace {

constexpr std::size_t kSectorBytes = 512;
constexpr std::string_view kSignature = "systoll scratch\n";
using Sector = std::array<char, kSectorBytes>;

// The signature, room for the sector's number, and noise so that no filesystem stores it as a hole.
constexpr Sector kTemplate = [] {
    Sector sector{};
    std::uint32_t state = 1;
    for (char& byte : sector) {
        state = state * 1664525 + 1013904223;
        byte = static_cast<char>(state >> 24);
    }
    std::ranges::copy(kSignature, sector.begin());
    return sector;
}();

// Calls `visit(position in the data, expected bytes)` for each sector's part, until it returns
// false.
template <typename Visit>
void for_each_part(std::size_t bytes, std::uint64_t offset, const Visit& visit) {
    Sector sector = kTemplate;
    for (std::size_t done = 0; done < bytes;) {
        const std::uint64_t number = (offset + done) / kSectorBytes;
        const std::size_t skip = (offset + done) % kSectorBytes;
        std::memcpy(&sector[kSignature.size()], &number, sizeof(number));
        const std::span<const char> part =
            std::span(sector).subspan(skip, std::min(kSectorBytes - skip, bytes - done));
        if (!visit(done, part)) return;
        done += part.size();
    }
}

}  // namespace

void fill_pattern(std::span<char> data, std::uint64_t offset) {
    for_each_part(data.size(), offset, [&](std::size_t at, std::span<const char> part) {
        std::memcpy(&data[at], part.data(), part.size());
        return true;
    });
}

std::optional<std::uint64_t> find_damage(std::span<const char> data, std::uint64_t offset) {
    std::optional<std::uint64_t> damage;
    for_each_part(data.size(), offset, [&](std::size_t at, std::span<const char> part) {
        if (std::memcmp(&data[at], part.data(), part.size()) == 0) return true;
        damage = offset + at + (std::ranges::mismatch(part, data.subspan(at)).in1 - part.begin());
        return false;
    });
    return damage;
}

}  // namespace systoll
