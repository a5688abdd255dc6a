// Names of VM exits and hypercalls. Each takes a value from make_named.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace systoll {

// Lower case, as in the vendor's manual. A number with no name is shown as a number.
std::string hypervisor_name(std::uint32_t named);
// "intel", "amd", "kvm", "hyper-v" or "xen".
std::string_view name_table_of(std::uint32_t named);
// Whether the virtual CPU left because it had nothing to do.
bool is_halt(std::uint32_t named);

}  // namespace systoll
