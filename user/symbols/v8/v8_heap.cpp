#include "symbols/v8/v8_heap.h"

namespace systoll {
namespace {

// V8's public headers fix the bits of a string's type, and its strings and arrays begin alike in
// every release.
enum {
    kForm = 7,
    kFlat = 0,
    kJoined = 1,
    kExternal = 2,
    kForwarded = 5,
    kOneByte = 8,
    kUncached = 16,
    kFirstOtherType = 128
};
enum { kLengthField = 8, kDataField = 16, kSecondField = 24 };
constexpr std::size_t kMostPieces = 64;
constexpr std::size_t kLargestByteArray = 1 << 20;
constexpr std::size_t kLargestSource = 8 << 20;

// A small integer is in the high half of its word. Later releases have a plain one there.
std::uint64_t length_of(const V8Heap& heap, std::uint64_t array) {
    const std::uint64_t word = heap.field(array, kLengthField);
    return static_cast<std::uint32_t>(word) != 0 ? static_cast<std::uint32_t>(word) : word >> 32;
}

std::size_t unit_bytes_of(int type) {
    return (type & kOneByte) != 0 ? 1 : 2;
}

// The address of a string's characters, or 0 if they are not in one known place.
std::uint64_t characters_of(const V8Heap& heap, std::uint64_t string, int type) {
    if ((type & kForm) == kFlat) return string - 1 + kDataField;
    return (type & (kForm | kUncached)) == kExternal ? heap.field(string, kSecondField) : 0;
}

}  // namespace

int V8Constants::get(const std::string& name, int otherwise) const {
    const auto found = exports_.lower_bound("v8dbg_" + name);
    return found != exports_.end() && found->first.starts_with("v8dbg_" + name) ? (*this)[name]
                                                                                : otherwise;
}

bool V8Heap::is_string(std::uint64_t object) const {
    const std::uint64_t map = field(object, 0);
    const std::uint64_t map_of_maps = field(map, 0);
    return map_of_maps != 0 && field(map_of_maps, 0) == map_of_maps &&
           type_of(object) < kFirstOtherType;
}

std::string V8Heap::text_of(std::uint64_t object, std::size_t longest) const {
    std::string text;
    std::vector<std::uint64_t> pieces{object};
    for (std::size_t count = 0; !pieces.empty() && text.size() < longest; count++) {
        const std::uint64_t piece = pieces.back();
        pieces.pop_back();
        if (count >= kMostPieces || !is_string(piece)) return {};
        const int type = type_of(piece);
        const int form = type & kForm;
        if (form == kJoined) pieces.push_back(field(piece, kSecondField));
        if (form == kJoined || form == kForwarded) {
            pieces.push_back(field(piece, kDataField));
            continue;
        }
        const std::uint64_t characters = characters_of(*this, piece, type);
        if (characters == 0) return {};
        const std::size_t length = std::min(string_length(piece), longest - text.size());
        text += utf8_of(memory.read(characters, length * unit_bytes_of(type)), unit_bytes_of(type));
    }
    return text;
}

std::uint64_t V8Heap::string_length(std::uint64_t string) const {
    return field(string, kLengthField) >> 32;
}

std::vector<std::uint32_t> V8Heap::line_starts_of(std::uint64_t string) const {
    const int type = type_of(string);
    const std::uint64_t characters = is_string(string) ? characters_of(*this, string, type) : 0;
    const std::size_t unit_bytes = unit_bytes_of(type);
    const std::uint64_t size = string_length(string) * unit_bytes;
    if (characters == 0 || size > kLargestSource) return {};
    const std::string bytes = memory.read(characters, size);
    if (bytes.size() != size) return {};
    const std::string_view newline("\n\0", unit_bytes);
    std::vector<std::uint32_t> starts{0};
    for (std::size_t at = 0; (at = bytes.find(newline, at)) != std::string::npos; at++) {
        if (at % unit_bytes == 0) starts.push_back(at / unit_bytes + 1);
    }
    return starts;
}

std::uint64_t V8Heap::element(std::uint64_t array, std::uint64_t index) const {
    return index < length_of(*this, array) ? field(array, kDataField + 8 * index) : 0;
}

std::string V8Heap::bytes_of(std::uint64_t array) const {
    return memory.read(array - 1 + kDataField,
                       std::min<std::uint64_t>(length_of(*this, array), kLargestByteArray));
}

}  // namespace systoll
