#include "trace/futex_names.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/clock.h"

namespace systoll {
namespace {

constexpr std::size_t kMostFiles = 64;

}  // namespace

std::string FutexNames::name(std::uint32_t pid, std::uint64_t address) {
    const std::string variable = variable_at(pid, address);
    return variable.empty() ? fmt::format("{:#x}", address)
                            : fmt::format("{} ({:#x})", variable, address);
}

std::string FutexNames::variable_at(std::uint32_t pid, std::uint64_t address) {
    if (now_ns() > areas_since_ns_ + kSecond) {
        areas_.clear();
        areas_since_ns_ = now_ns();
    }
    const auto [known, is_new] = areas_.try_emplace(pid);
    if (is_new) known->second = areas_of(pid);
    const std::vector<MappedArea>& areas = known->second;
    auto area = std::ranges::upper_bound(areas, address, {}, &MappedArea::end);
    if (area == areas.end() || !area->holds(address)) return {};
    // Variables that start as zeros lie in an anonymous area right behind their file's.
    if (area->path.empty() && area != areas.begin() && (area - 1)->end == area->start) --area;
    if (area->path.empty()) return {};
    const auto first = std::find_if(
        std::reverse_iterator(area + 1), areas.rend(),
        [&](const MappedArea& each) { return each.offset == 0 && each.path == area->path; });
    if (first == areas.rend()) return {};
    if (files_.size() >= kMostFiles) files_.clear();
    const std::pair key(first->file, first->path);
    if (!files_.contains(key)) files_.try_emplace(key, open_area(pid, *first));
    return files_.at(key).name_at(address - first->start);
}

}  // namespace systoll
