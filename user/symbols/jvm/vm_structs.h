// HotSpot's description of its own types, which it keeps for debuggers.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "symbols/runtime.h"

namespace systoll {

class VmStructs {
public:
    VmStructs(const Exports& exports, const ProcessMemory& memory);

    [[nodiscard]] bool is_empty() const { return values_.empty(); }
    // For "Type::field", its offset, or its address if it is static. For "Type", its size. Throws
    // if there is none.
    [[nodiscard]] std::uint64_t operator[](const std::string& name) const;

private:
    std::map<std::string, std::uint64_t> values_;
};

}  // namespace systoll
