// Finds the functions that V8's optimisers have inlined at a place in compiled code.
#pragma once

#include <cstdint>
#include <vector>

#include "symbols/v8/v8_heap.h"

namespace systoll {

class V8Inlining {
public:
    V8Inlining(const V8Constants& constants, int major_version, int minor_version);

    // Their SharedFunctionInfos, the innermost first. None unless the code is that of the frame's
    // function.
    [[nodiscard]] std::vector<std::uint64_t> functions_at(const stack_frame& frame,
                                                          const V8Heap& heap) const;

private:
    // The object that holds the instruction, or 0.
    [[nodiscard]] std::uint64_t holder_of(std::uint64_t pc, const V8Heap& heap) const;
    [[nodiscard]] std::uint64_t position_at(std::string_view table, std::uint64_t offset) const;

    bool is_known_;  // the encoding of its positions
    int flag_bits_;  // below each step of a position's offset
    int holder_type_;
    bool holder_is_code_;  // or else it leads to the Code
    int instructions_;
    int deoptimization_data_;
    int literals_, shared_, positions_;  // within that
};

}  // namespace systoll
