#include "subjects/hypervisor_names.h"

#include <fmt/core.h>

#include <array>
#include <map>

#include "base/text.h"
#include "hypervisor_abi.h"

namespace systoll {
namespace {

#include "subjects/hypervisor_names.inc"

constexpr std::uint32_t kAmdExceptions = 0x40;
constexpr std::uint32_t kAmdIdleHalt = 0xa6;  // newer than the tables

std::map<std::uint32_t, std::string> build_names() {
    constexpr std::array<std::string_view, NAME_TABLES> kTables{
        kIntelExits, kAmdExits, kKvmHypercalls, kHyperVHypercalls, kXenHypercalls};
    std::map<std::uint32_t, std::string> names;
    for (std::uint32_t table = 0; table < NAME_TABLES; table++) {
        const std::vector<std::string> words = split(kTables[table], " :");
        for (std::size_t i = 0; i + 1 < words.size(); i += 2)
            names.emplace(make_named(table, std::stoul(words[i])), words[i + 1]);
        if (table >= NAMES_KVM_HYPERCALLS) names[make_named(table, NAMED_LIMIT)] = "out_of_range";
    }
    for (std::uint32_t vector = 0; vector < 32; vector++)
        names[make_named(NAMES_AMD_EXITS, kAmdExceptions + vector)] =
            fmt::format("exception_{}", vector);
    names.emplace(make_named(NAMES_AMD_EXITS, kAmdIdleHalt), "idle_hlt");
    return names;
}

}  // namespace

std::string hypervisor_name(std::uint32_t named) {
    static const std::map<std::uint32_t, std::string> names = build_names();
    const auto found = names.find(named);
    return found != names.end() ? found->second : fmt::format("{:#x}", named & 0xffff);
}

std::string_view name_table_of(std::uint32_t named) {
    constexpr std::array<std::string_view, NAME_TABLES> kTables{"intel", "amd", "kvm", "hyper-v",
                                                                "xen"};
    return kTables.at(named >> 16);
}

bool is_halt(std::uint32_t named) {
    const std::string name = hypervisor_name(named);
    return name == "hlt" || name == "idle_hlt";
}

}  // namespace systoll
