// The V8 of Node 18 and later.
#include <fmt/core.h>

#include <algorithm>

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
    [[nodiscard]] std::string name_in_scope(std::uint64_t scope, const V8Heap& heap) const {
        constexpr std::uint64_t kMostListedNames = 75;
        constexpr std::uint64_t kNameSlots = 4;
        const std::uint64_t locals = heap.field(scope, scope_locals_) >> 32;
        const std::uint64_t first =
            scope_rest_ + 8 * (locals + (locals < kMostListedNames ? locals : 1));
        for (std::uint64_t slot = 0; slot < kNameSlots; slot++) {
            const std::uint64_t value = heap.field(scope, first + 8 * slot);
            if (value % 2 == 0) continue;
            if (!heap.is_string(value)) break;
            if (std::string name = heap.text_of(value, kLongestName); !name.empty()) return name;
        }
        return {};
    }

    // Null unless it is a SharedFunctionInfo.
    [[nodiscard]] FrameRef name_function(std::uint64_t shared, const V8Heap& heap) const {
        const v8_layout& at = layout.v8;
        if (heap.type_of(shared) != at.shared_type) return nullptr;
        const std::uint64_t name = heap.field(shared, at.shared_name);
        StackFrame frame{heap.type_of(name) == scope_type_ ? name_in_scope(name, heap)
                                                           : heap.text_of(name, kLongestName)};
        if (frame.function.empty()) frame.function = "(anonymous)";
        const std::uint64_t script = heap.field(shared, at.shared_script);
        if (heap.type_of(script) == at.script_type) {
            frame.file = heap.text_of(heap.field(script, at.script_name), kLongestPath);
            if (frame.file.empty()) frame.file = "[eval]";
        }
        frame.layer = script_layer(frame.file);
        return make_frame(std::move(frame));
    }

    V8Inlining inlining_;
    int scope_type_;
    std::uint64_t scope_locals_, scope_rest_;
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
