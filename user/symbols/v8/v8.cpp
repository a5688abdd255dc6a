// The V8 of Node 18 and later.
#include <fmt/core.h>

#include <algorithm>
#include <atomic>

#include "base/error.h"
#include "base/word_lists.h"
#include "symbols/runtime.h"
#include "symbols/v8/inlining.h"

namespace systoll {
namespace {

constexpr int kOldestV8 = 10;

constexpr std::array kV8Meanings{
    Meaning{RuntimeWork::kCollector,
            "v8::internal::Heap::CollectGarbage* v8::internal::Heap::PerformGarbageCollection* "
            "v8::internal::Scavenge* v8::internal::MarkCompact* v8::internal::MinorMark* "
            "v8::internal::ConcurrentMarking* v8::internal::IncrementalMarking::* "
            "v8::internal::Sweeper::* "
            "v8::internal::PageEvacuationJob* v8::internal::PointersUpdatingJob*"},
    Meaning{RuntimeWork::kCompiler,
            "v8::internal::Compiler::* v8::internal::OptimizedCompilationJob::* "
            "v8::internal::Deoptimizer::* "
            "v8::internal::compiler::Pipeline* v8::internal::maglev::MaglevCompil*"},
    Meaning{RuntimeWork::kScheduler, "*::BlockingPop*"},
};

Layer script_layer(std::string_view file) {
    if (file.empty() || file.starts_with("node:")) return Layer::kService;
    return is_in("*/node_modules/* /usr/share/nodejs/*", file) ? Layer::kPackage : Layer::kProgram;
}

// All the processes share one bound.
const std::vector<std::uint32_t>& kept_line_starts(std::uint64_t key, std::uint64_t source,
                                                   const V8Heap& heap) {
    constexpr std::size_t kMostLines = 1 << 20;
    constexpr std::size_t kLinesOfAnEntry = 64;
    static const std::vector<std::uint32_t> none;
    thread_local std::unordered_map<std::uint64_t, std::vector<std::uint32_t>> kept;
    thread_local std::size_t lines = 0;
    if (const auto found = kept.find(key); found != kept.end()) return found->second;
    std::vector<std::uint32_t> starts = heap.line_starts_of(source);
    if (heap.memory.was_busy()) return none;
    if (lines > kMostLines) {
        kept.clear();
        lines = 0;
    }
    lines += starts.size() + kLinesOfAnEntry;
    return kept[key] = std::move(starts);
}

class V8 final : public Runtime {
public:
    V8(const V8Constants& constants, int major_version, int minor_version)
        : inlining_(constants, major_version, minor_version),
          scope_type_(constants["type_ScopeInfo__"]),
          scope_locals_(8 + 8 * std::int64_t{constants["scopeinfo_idx_ncontextlocals"]}),
          scope_rest_(8 + 8 * std::int64_t{constants["scopeinfo_idx_first_vars"]}) {}

    void tidy(Frames& frames, std::uint32_t /*flags*/) const override {
        const auto is_script = [](const FrameRef& frame) { return !frame->file.empty(); };
        if (std::ranges::none_of(frames, is_script)) return;
        std::erase_if(frames, [](const FrameRef& frame) {
            return is_stripped_machinery(frame) || frame == anonymous_frame();
        });
    }

private:
    std::optional<Frames> read(const stack_frame& frame, const ProcessMemory& memory) override {
        const V8Heap heap{memory, layout.v8};
        Frames frames;
        if (frame.detail != 0) {
            for (const std::uint64_t shared : inlining_.functions_at(frame, heap))
                frames.push_back(
                    name({0, shared, v8_mark(&memory, &layout.v8, shared), FRAME_V8, 0}, memory)
                        .front());
            const bool is_same_code =
                (static_cast<std::uint32_t>(mix(0, word_at(&memory, frame.address))) | 1) ==
                frame.detail;
            if (!is_same_code || std::ranges::count(frames, unnamed_frame()) > 0) frames.clear();
            // It may have been named before the collector moved it.
            stack_frame alone = frame;
            alone.detail = 0;
            frames.push_back(name(alone, memory).front());
            if (frames.back() == unnamed_frame()) return std::nullopt;
            return frames;
        }
        frames.push_back(name_function(frame.object, heap));
        if (!frames[0] || v8_mark(&memory, &layout.v8, frame.object) != frame.mark)
            return std::nullopt;
        return frames;
    }

    // After its locals' names and details, a scope has the function's own name and the one that was
    // inferred for it, with small integers between.
    [[nodiscard]] std::uint64_t offset_of_names(std::uint64_t scope, const V8Heap& heap) const {
        constexpr std::uint64_t kMostListedNames = 75;
        const std::uint64_t locals = heap.field(scope, scope_locals_) >> 32;
        return scope_rest_ + 8 * (locals + (locals < kMostListedNames ? locals : 1));
    }

    [[nodiscard]] std::string name_in_scope(std::uint64_t scope, const V8Heap& heap) const {
        constexpr std::uint64_t kNameSlots = 4;
        const std::uint64_t first = offset_of_names(scope, heap);
        for (std::uint64_t slot = 0; slot < kNameSlots; slot++) {
            const std::uint64_t value = heap.field(scope, first + 8 * slot);
            if (value % 2 == 0) continue;
            if (!heap.is_string(value)) break;
            if (std::string name = heap.text_of(value, kLongestName); !name.empty()) return name;
        }
        return {};
    }

    // Where the function begins, or 0. Its scope has its start and end in the source: in later
    // releases after the count of its locals, and in earlier ones after its names.
    [[nodiscard]] std::uint32_t line_of(std::uint64_t scope, std::uint64_t script,
                                        const V8Heap& heap) const {
        const std::uint64_t offset = scope_rest_ > scope_locals_ + 8
                                         ? scope_locals_ + 8
                                         : offset_of_names(scope, heap) + 3 * 8ULL;
        const std::uint64_t start = heap.field(scope, offset);
        const std::uint64_t end = heap.field(scope, offset + 8);
        const std::uint64_t source = heap.field(script, heap.at.script_source);
        const std::uint64_t length = heap.string_length(source);
        if ((start | end) % 2 != 0 || start >= end || end >> 32 > length) return 0;
        const std::vector<std::uint32_t>& starts = kept_line_starts(
            mix(mix(number_, heap.field(script, heap.at.script_id)), length), source, heap);
        return std::ranges::upper_bound(starts, start >> 32) - starts.begin();
    }

    // Null unless it is a SharedFunctionInfo.
    [[nodiscard]] FrameRef name_function(std::uint64_t shared, const V8Heap& heap) const {
        const v8_layout& at = layout.v8;
        if (heap.type_of(shared) != at.shared_type) return nullptr;
        const std::uint64_t name = heap.field(shared, at.shared_name);
        const bool has_scope = heap.type_of(name) == scope_type_;
        StackFrame frame{has_scope ? name_in_scope(name, heap) : heap.text_of(name, kLongestName)};
        if (frame.function.empty()) frame.function = "(anonymous)";
        const std::uint64_t script = heap.field(shared, at.shared_script);
        if (heap.type_of(script) == at.script_type) {
            frame.file = heap.text_of(heap.field(script, at.script_name), kLongestPath);
            // What `eval` is given may be data.
            if (has_scope && !frame.file.empty()) frame.line = line_of(name, script, heap);
            if (frame.file.empty()) frame.file = "[eval]";
        }
        frame.layer = script_layer(frame.file);
        return make_frame(std::move(frame));
    }

    V8Inlining inlining_;
    int scope_type_;
    std::uint64_t scope_locals_, scope_rest_;
    static inline std::atomic<std::uint64_t> opened_ = 0;
    std::uint64_t number_ = ++opened_;
};

std::unique_ptr<Runtime> open_v8(const Exports& exports, const ProcessMemory& memory) {
    const V8Constants constants(exports, memory);
    const int major_version =
        memory.value_at<int>(exported(exports, "_ZN2v88internal7Version6major_E").start);
    if (major_version == 0) return nullptr;
    if (major_version < kOldestV8)
        throw Error(fmt::format("V8 {} is older than Node 18's", major_version));
    if (constants["TaggedSize"] != 8) throw Error("its V8 compresses its pointers");
    auto v8 = std::make_unique<V8>(
        constants, major_version,
        memory.value_at<int>(exported(exports, "_ZN2v88internal7Version6minor_E").start));
    v8->layout.kind = RUNTIME_V8;
    v8_layout& at = v8->layout.v8 = {};
    at.frame_context = static_cast<__s16>(constants["off_fp_context"]);
    at.frame_function = static_cast<__s16>(constants["off_fp_function"]);
    at.map_type = constants["class_Map__instance_type__"];
    at.function_shared = constants["class_JSFunction__shared__"];
    at.shared_name = constants["class_SharedFunctionInfo__name_or_scope_info__"];
    at.shared_script = constants["class_SharedFunctionInfo__script_"];
    at.script_name = constants["class_Script__name__"];
    at.script_source = constants["class_Script__source__"];
    // These two are not exported, and follow those that are.
    at.shared_literal_id = constants["class_SharedFunctionInfo__flags__"] + 4;
    at.script_id = constants["class_Script__line_ends__"] + 8;
    at.shared_type = constants["type_SharedFunctionInfo__"];
    at.script_type = constants["type_Script__"];
    return v8;
}

}  // namespace

const Language kV8{"v8dbg_class_JSFunction__shared__*", "v8dbg_* _ZN2v88internal7Version6m*",
                   kV8Meanings, open_v8};

}  // namespace systoll
