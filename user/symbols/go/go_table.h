// The table of functions that the runtime of Go 1.18 and later keeps, even in a stripped program.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace systoll {

constexpr std::size_t kLongestGoName = 1024;
constexpr std::size_t kMostStepBytes = 1 << 16;

// A step is a zigzag-coded change to a value that begins at -1, and the count of instructions for
// which the new value holds. `end` is moved past the step that has the instruction.
std::optional<std::uint32_t> go_value_at(std::string_view steps, std::uint64_t instruction,
                                         std::uint64_t& end);

struct GoFunction {
    std::string_view name;
    std::optional<std::uint32_t> frame_bytes;  // what it has put on the stack at this address
    bool is_top_frame = false;                 // Go's own tracebacks end here
    bool switches_stacks = false;
    std::uint32_t start = 0;
    std::uint32_t end = 0;
    std::uint64_t frame_end = 0;     // where `frame_bytes` changes
    std::uint32_t inline_steps = 0;  // 0 if nothing is inlined in it
    std::uint32_t inline_calls = 0;
};

// The bytes may be anything, and must outlive the table. Every read is checked against them.
class GoTable {
public:
    // Nothing, unless the bytes begin with the header of a 64-bit table.
    static std::optional<GoTable> parse(std::string_view bytes);

    [[nodiscard]] std::uint64_t names_offset() const { return names_offset_; }
    [[nodiscard]] std::uint64_t steps_offset() const { return steps_offset_; }
    [[nodiscard]] std::uint32_t instruction_bytes() const { return instruction_bytes_; }
    [[nodiscard]] bool is_before_120() const { return is_before_120_; }
    [[nodiscard]] std::uint64_t count() const { return count_; }
    // Offsets are from the start of the program's Go code.
    [[nodiscard]] std::uint32_t start_of(std::uint64_t number) const;
    [[nodiscard]] std::optional<GoFunction> function_at(std::uint64_t offset) const;

private:
    std::string_view names_;
    std::string_view steps_;      // values that change with the address
    std::string_view functions_;  // an index in order of address, then a record for each
    std::uint64_t count_ = 0;
    std::uint64_t names_offset_ = 0;
    std::uint32_t instruction_bytes_ = 0;
    std::uint64_t steps_offset_ = 0;
    bool is_before_120_ = false;
};

}  // namespace systoll
