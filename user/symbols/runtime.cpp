#include "symbols/runtime.h"

#include <boost/locale/encoding_utf.hpp>

#include "base/error.h"
#include "base/word_lists.h"

__u64 word_at(const process_memory* memory, __u64 address) {
    return memory->value_at<__u64>(address);
}

namespace systoll {

const Runtime::Frames& Runtime::name(const stack_frame& frame, const ProcessMemory& memory) {
    constexpr std::size_t kMostNamed = 16384;
    static const Frames unnamed{unnamed_frame()};
    // Compiled code has a place, and any other is known by its mark alone.
    const bool has_place =
        frame.kind == FRAME_JVM_COMPILED || (frame.kind == FRAME_V8 && frame.detail != 0);
    const std::uint64_t key =
        mix(mix(mix(frame.kind, frame.mark), frame.detail), has_place ? frame.address : 0);
    if (const auto known = named_.find(key); known != named_.end()) return known->second;
    std::optional<Frames> frames = read(frame, memory);
    if (!frames || memory.was_busy()) return unnamed;
    if (named_.size() >= kMostNamed) named_.clear();
    return named_[key] = std::move(*frames);
}

const FrameRef& unnamed_frame() {
    static const FrameRef frame = make_frame({std::string(kUnnamed), Layer::kProgram});
    return frame;
}

const FrameRef& anonymous_frame() {
    static const FrameRef frame = make_frame({"[anonymous code]", Layer::kRuntime});
    return frame;
}

bool is_stripped_machinery(const FrameRef& frame) {
    return frame->layer == Layer::kRuntime && frame->address != 0;
}

const Symbol& exported(const Exports& exports, std::string_view name) {
    const auto found = exports.lower_bound(name);
    if (found == exports.end() || !found->first.starts_with(name))
        throw Error("its runtime does not export " + std::string(name));
    return found->second;
}

std::string utf8_of(std::string_view units, std::size_t unit_bytes) {
    std::u32string points;
    for (; units.size() >= unit_bytes; units.remove_prefix(unit_bytes))
        units.copy(reinterpret_cast<char*>(&points.append(1, 0).back()), unit_bytes);
    return boost::locale::conv::utf_to_utf<char>(points);
}

RuntimeWork work_of(std::span<const Meaning> meanings, std::string_view function) {
    for (const Meaning& meaning : meanings) {
        if (is_in(meaning.functions, function)) return meaning.work;
    }
    return RuntimeWork::kNone;
}

}  // namespace systoll
