#include "symbols/go/go_table.h"

#include <algorithm>
#include <cstring>

namespace systoll {
namespace {

// The layouts are pcHeader, functab and _func in Go's runtime package.
struct Header {
    std::uint32_t magic;
    std::uint16_t padding;
    std::uint8_t instruction_bytes;
    std::uint8_t pointer_bytes;
    std::uint64_t function_count, file_count, text_start;
    std::uint64_t names, units, files, steps, functions;
};

struct IndexEntry {
    std::uint32_t start, record;
};

struct Record {
    std::uint32_t start, name, argument_bytes, defer_return, frame_steps, file_steps, line_steps,
        step_tables;
};

constexpr std::uint32_t kGo118 = 0xfffffff0;
constexpr std::uint32_t kGo120 = 0xfffffff1;
constexpr std::uint8_t kTopFrame = 1;
constexpr std::uint8_t kWritesStackPointer = 2;
// Their places among a function's tables of steps, and among its other data.
constexpr std::uint32_t kInlineSteps = 2;
constexpr std::uint32_t kInlineCalls = 3;

std::string_view from(std::string_view bytes, std::uint64_t offset) {
    return bytes.substr(std::min<std::uint64_t>(offset, bytes.size()));
}

// Zeros where it does not fit.
template <typename T>
T read_at(std::string_view bytes, std::uint64_t offset) {
    T value{};
    bytes = from(bytes, offset);
    if (bytes.size() >= sizeof(T)) bytes.copy(reinterpret_cast<char*>(&value), sizeof(T));
    return value;
}

// Zero where it is cut short or too long.
std::uint32_t take_varint(std::string_view& bytes) {
    std::uint32_t value = 0;
    for (int shift = 0; shift < 32 && !bytes.empty(); shift += 7) {
        const auto byte = static_cast<std::uint8_t>(bytes.front());
        bytes.remove_prefix(1);
        value |= (byte & 0x7fU) << shift;
        if (byte < 0x80) return value;
    }
    return 0;
}

}  // namespace

std::optional<std::uint32_t> go_value_at(std::string_view steps, std::uint64_t instruction,
                                         std::uint64_t& end) {
    std::uint32_t value = ~0U;
    for (bool is_first = true; !steps.empty(); is_first = false) {
        const std::uint32_t change = take_varint(steps);
        if (change == 0 && !is_first) break;
        value += (change & 1) != 0 ? ~(change >> 1) : change >> 1;
        end += take_varint(steps);
        if (instruction < end) return value < 1U << 30 ? std::optional(value) : std::nullopt;
    }
    return std::nullopt;
}

std::optional<GoTable> GoTable::parse(std::string_view bytes) {
    const auto header = read_at<Header>(bytes, 0);
    if ((header.magic != kGo118 && header.magic != kGo120) || header.padding != 0 ||
        header.pointer_bytes != 8 || header.instruction_bytes == 0)
        return std::nullopt;
    GoTable table;
    table.names_ = from(bytes, header.names);
    table.steps_ = from(bytes, header.steps);
    table.functions_ = from(bytes, header.functions);
    table.count_ = header.function_count;
    table.names_offset_ = header.names;
    table.steps_offset_ = header.steps;
    table.instruction_bytes_ = header.instruction_bytes;
    table.is_before_120_ = header.magic == kGo118;
    // The index has one more entry, for the end of the last function.
    if (table.count_ >= table.functions_.size() / sizeof(IndexEntry)) return std::nullopt;
    return table;
}

std::uint32_t GoTable::start_of(std::uint64_t number) const {
    return read_at<IndexEntry>(functions_, number * sizeof(IndexEntry)).start;
}

std::optional<GoFunction> GoTable::function_at(std::uint64_t offset) const {
    const auto entry = [&](std::uint64_t i) {
        return read_at<IndexEntry>(functions_, i * sizeof(IndexEntry));
    };
    std::uint64_t low = 0;
    std::uint64_t high = count_;
    if (offset < entry(low).start || offset >= entry(high).start) return std::nullopt;
    while (high - low > 1) {
        const std::uint64_t middle = low + (high - low) / 2;
        (entry(middle).start <= offset ? low : high) = middle;
    }
    const std::string_view bytes = from(functions_, entry(low).record);
    const auto record = read_at<Record>(bytes, 0);
    const std::uint64_t flags_offset = is_before_120_ ? 37 : 41;
    const auto flags = read_at<std::uint8_t>(bytes, flags_offset);
    const std::string_view name = from(names_, record.name).substr(0, kLongestGoName);
    GoFunction function{name.substr(0, name.find('\0')),    std::nullopt, (flags & kTopFrame) != 0,
                        (flags & kWritesStackPointer) != 0, record.start, entry(high).start};
    if (bytes.size() <= flags_offset || record.start != entry(low).start || function.name.empty())
        return std::nullopt;
    if (record.frame_steps != 0) {
        std::uint64_t end = 0;
        function.frame_bytes =
            go_value_at(from(steps_, record.frame_steps).substr(0, kMostStepBytes),
                        (offset - record.start) / instruction_bytes_, end);
        function.frame_end = record.start + end * instruction_bytes_;
    }
    // The record ends with the count of its other data, and the two lists follow.
    const std::uint64_t lists = flags_offset + 3;
    if (record.step_tables > kInlineSteps &&
        read_at<std::uint8_t>(bytes, lists - 1) > kInlineCalls) {
        function.inline_steps = read_at<std::uint32_t>(bytes, lists + 4UL * kInlineSteps);
        function.inline_calls =
            read_at<std::uint32_t>(bytes, lists + 4UL * record.step_tables + 4UL * kInlineCalls);
    }
    return function;
}

}  // namespace systoll
