// io_uring's operations.
#pragma once

#include <cstdint>
#include <string>

#include "ring_abi.h"

namespace systoll {

// "read"; "op_99" for a number with no name.
std::string opcode_name(std::uint32_t opcode);
// opcode_trait bits.
std::uint8_t opcode_traits(std::uint32_t opcode);

}  // namespace systoll
