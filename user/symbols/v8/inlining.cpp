#include "symbols/v8/inlining.h"

#include <cstring>

namespace systoll {
namespace {

constexpr std::pair kNewestKnownV8{14, 1};
constexpr std::pair kFirstWithBreakableBit{13, 7};
constexpr std::uint64_t kLargestCode = 256 << 10;
constexpr std::size_t kDeepestInlining = 64;  // TurboFan stops at 50
constexpr std::size_t kInliningBytes = 16;

std::uint64_t take_varint64(std::string_view& bytes) {
    std::uint64_t value = 0;
    for (int shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
        const auto byte = static_cast<std::uint8_t>(bytes.front());
        bytes.remove_prefix(1);
        value |= std::uint64_t{byte & 0x7fU} << shift;
        if (byte < 0x80) break;
    }
    return value;
}

// Of a SourcePosition, counting from 1; or 0 for the outermost function.
std::size_t inlining_of(std::uint64_t position) {
    return position >> 31 & 0xffff;
}

}  // namespace

// The defaults are those of Node 18, which does not export them.
V8Inlining::V8Inlining(const V8Constants& constants, int major_version, int minor_version)
    : is_known_(std::pair(major_version, minor_version) <= kNewestKnownV8),
      flag_bits_(std::pair(major_version, minor_version) >= kFirstWithBreakableBit ? 2 : 1),
      holder_type_(constants.get("type_InstructionStream__", constants["type_Code__"])),
      holder_is_code_(holder_type_ == constants["type_Code__"]),
      instructions_(constants[holder_is_code_ ? "class_Code__instruction_start__"
                                              : "class_InstructionStream__instruction_start__"]),
      deoptimization_data_(constants.get("class_Code__wrapper__", 32) - 16),
      literals_(constants.get("DeoptimizationDataLiteralArrayIndex", 2)),
      shared_(constants.get("DeoptimizationDataWrappedSharedFunctionInfoIndex",
                            constants.get("DeoptimizationDataSharedFunctionInfoIndex", 6))),
      positions_(constants.get("DeoptimizationDataInliningPositionsIndex", 7)) {}

// Searches backwards for its first word, which is a reference to its map.
std::uint64_t V8Inlining::holder_of(std::uint64_t pc, const V8Heap& heap) const {
    constexpr std::uint64_t kPage = 4096;
    for (std::uint64_t end = pc & ~7ULL; end > 0 && pc - end < kLargestCode;) {
        const std::uint64_t start = (end - 1) & ~(kPage - 1);
        const std::string bytes = heap.memory.read(start, end - start);
        if (bytes.empty()) break;
        for (; end > start; end -= 8) {
            std::uint64_t map = 0;
            std::memcpy(&map, &bytes[end - 8 - start], sizeof(map));
            if (map % 8 == 1 && map >> 32 != 0 && map >> 48 == 0 &&
                heap.type_of(end - 8 + 1) == holder_type_)
                return end - 8 + 1;
        }
    }
    return 0;
}

// Each entry is a step in the code's offset and a zigzag-coded one in the position.
std::uint64_t V8Inlining::position_at(std::string_view table, std::uint64_t offset) const {
    std::uint64_t position = 0;
    for (std::uint64_t start = 0;
         !table.empty() && (start += take_varint64(table) >> flag_bits_) <= offset;) {
        const std::uint64_t step = take_varint64(table);
        position += step >> 1 ^ -(step & 1);
    }
    return position;
}

std::vector<std::uint64_t> V8Inlining::functions_at(const stack_frame& frame,
                                                    const V8Heap& heap) const {
    std::vector<std::uint64_t> functions;
    const std::uint64_t holder = is_known_ ? holder_of(frame.address, heap) : 0;
    const std::uint64_t code = holder_is_code_ ? holder : heap.field(holder, 8);
    const std::uint64_t data = heap.field(code, deoptimization_data_);
    std::uint64_t outermost = heap.element(data, shared_);
    if (heap.type_of(outermost) != heap.at.shared_type) outermost = heap.field(outermost, 8);
    if (v8_mark(&heap.memory, &heap.at, outermost) != frame.mark) return functions;
    const std::string inlinings = heap.bytes_of(heap.element(data, positions_));
    std::uint64_t position = position_at(heap.bytes_of(heap.field(code, deoptimization_data_ + 8)),
                                         frame.address - (holder - 1 + instructions_));
    // Each has the position of its call, and its function's place among the literals.
    while (inlining_of(position) != 0) {
        if (inlining_of(position) * kInliningBytes > inlinings.size() ||
            functions.size() >= kDeepestInlining)
            return {};
        const char* inlining = &inlinings[(inlining_of(position) - 1) * kInliningBytes];
        std::int32_t literal = 0;
        std::memcpy(&position, inlining, sizeof(position));
        std::memcpy(&literal, inlining + sizeof(position), sizeof(literal));
        functions.push_back(literal < 0 ? outermost
                                        : heap.element(heap.element(data, literals_), literal));
    }
    return functions;
}

}  // namespace systoll
