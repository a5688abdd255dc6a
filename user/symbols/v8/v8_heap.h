// Reads V8's objects, by the description that it exports for debuggers.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/error.h"
#include "symbols/runtime.h"

namespace systoll {

// The values of the symbols that begin with "v8dbg_". Their names end in a type, which changes from
// release to release, so they are found by how they begin.
class V8Constants {
public:
    V8Constants(const Exports& exports, const ProcessMemory& memory)
        : exports_(exports), memory_(memory) {}

    // Throws if there is none, or if it is too large for an offset or a type.
    [[nodiscard]] int operator[](const std::string& name) const {
        constexpr int kLargest = 1 << 20;
        const int value = memory_.value_at<int>(exported(exports_, "v8dbg_" + name).start);
        if (value < -kLargest || value > kLargest)
            throw Error("its runtime has a wrong v8dbg_" + name);
        return value;
    }
    [[nodiscard]] int get(const std::string& name, int otherwise) const;

private:
    const Exports& exports_;
    const ProcessMemory& memory_;
};

// Objects are given as tagged references.
struct V8Heap {
    const ProcessMemory& memory;
    const v8_layout& at;

    [[nodiscard]] std::uint64_t field(std::uint64_t object, std::uint64_t offset) const {
        return v8_field(&memory, object, offset);
    }
    [[nodiscard]] int type_of(std::uint64_t object) const {
        return v8_type_of(&memory, &at, object);
    }
    [[nodiscard]] bool is_string(std::uint64_t object) const;
    // Empty unless it is a string.
    [[nodiscard]] std::string text_of(std::uint64_t object, std::size_t longest) const;
    [[nodiscard]] std::uint64_t string_length(std::uint64_t string) const;
    // The place of each line's first character. None unless the string is in one piece.
    [[nodiscard]] std::vector<std::uint32_t> line_starts_of(std::uint64_t string) const;
    // Of an array of references; 0 past its end.
    [[nodiscard]] std::uint64_t element(std::uint64_t array, std::uint64_t index) const;
    [[nodiscard]] std::string bytes_of(std::uint64_t array) const;
};

}  // namespace systoll
