// Names, classes and traits of syscalls, for every ABI. A call is make_call(abi, number).
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace systoll {

using Call = std::uint32_t;

// A SYS_ number of the ABI that systoll was built for.
Call own_call(std::uint32_t number);
// "read"; "syscall_999" for a number with no name; "out_of_range".
const std::string& call_name(Call call);
std::string_view call_abi_name(Call call);
// The name, prefixed with the ABI unless that is the 64-bit one: "i386:getpid".
std::string call_label(Call call);
// call_trait bits.
std::uint16_t call_traits(Call call);
// call_role bits.
std::uint16_t call_roles(Call call);
// A wait_class.
std::uint8_t call_class(Call call);
// Whether its bytes go to the descriptor that ROLE_FD names, not from it.
bool call_writes(Call call);

// The syscalls that -e picks. Everything by default.
class CallFilter {
public:
    CallFilter() = default;
    // Items are names, or classes such as "%file". A leading '!' leaves out instead.
    explicit CallFilter(const std::vector<std::string>& items);

    [[nodiscard]] bool picks(Call call) const { return picked_.empty() || picked_[call]; }
    [[nodiscard]] bool picks_all() const { return picked_.empty(); }

private:
    std::vector<bool> picked_;
};

}  // namespace systoll
